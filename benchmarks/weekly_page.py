"""The page of what `weekly.py` measured."""

from hf_agn.utils.escaping import markdown_table


def percent(*shares: float) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


def page(recorded: list[dict]) -> str:
    def of(study: str) -> list[dict]:
        return sorted((row for row in recorded if row["study"] == study), key=lambda r: r["case"])

    flips = [[*row["case"], *percent(row["words"], row["model"])] for row in of("wrong_labels")]
    by_way = {}
    for row in of("next_rows"):
        by_way.setdefault(row["case"][0], []).append(row["accuracy"])
    added = [
        [way, *percent(sum(scores) / len(scores)), ", ".join(percent(*scores))]
        for way, scores in by_way.items()
    ]
    alarms = [[*row["case"], *percent(row["none"], row["far"], row["near"])] for row in of("drift")]
    keys = ("answered", "answered_accuracy", "parent_answered", "parent_accuracy")
    nested = [percent(*row["levels"], *(row[key] for key in keys)) for row in of("nesting")]
    sections = [
        "# Week after week",
        "All figures are percentages. The model is `default` unless another is named.",
        "## Labels that look wrong",
        "5% of the training labels are flipped. These are their shares of a sheet of as many rows.",
        markdown_table(["data", "without a model", "with a model of those rows"], flips),
        "## The texts to label next",
        "Test accuracy on banking77, from 5 rows a label and 400 more.",
        markdown_table(["the 400 rows", "mean", "each seed"], added),
        "## Drift",
        "Alarms in 200 samples of 400 test texts of banking50.",
        markdown_table(["recipe", "no strangers", "a tenth far", "a fifth near"], alarms),
        "## Nested labels",
        "On hwu64. Half of the test rows choose a policy for 95%, and the others give the last "
        "four figures.",
        markdown_table(
            ["top level", "leaves", "answered", "right", "given a parent only", "right"], nested
        ),
    ]
    return "\n\n".join(sections) + "\n"
