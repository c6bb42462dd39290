"""How faithful explanations are, and how well wrong labels are found. It prints Markdown."""

import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from public_sets import read, shuffled
from trained_models import FLIPPED_SHARE, argument_parser, flipped, trained

import hf_agn
from hf_agn.explaining.occlusion import find_words, remove_words
from hf_agn.utils.escaping import markdown_table

TEXTS, SEEDS = 150, 3
LONG_TEXTS, LONG_WORDS = 20, 150
LONG = {"sst2": "yelp_polarity_small", "ag_news_small": "news_leaning"}  # by the model's set
PARTS = {"sst2": "1000", "trec": "most", "banking77": "most"}


def faithfulness(data: Path, model: Path) -> list[str]:
    """A random word's effect is the mean over the text's words, which is what chance averages."""
    predictor, top, any_word, by_attention, waits = hf_agn.load(model), [], [], [], []
    for text, _ in shuffled(read(data, "test"), seed=0)[:TEXTS]:
        clock = time.perf_counter()
        [found] = predictor.explain([text])
        waits.append(time.perf_counter() - clock)
        words, label = found["words"], predictor.task.labels.index(found["label"])
        falls = (
            found["score"] - predictor.scores([remove_words(text, [w]) for w in words])[:, label]
        )
        for key, kept in (("contribution", top), ("attention", by_attention)):
            kept.append(falls[max(range(len(words)), key=lambda at, k=key: words[at].get(k) or 0)])
        any_word.append(falls.mean())
    means = [float(sum(falls)) / len(falls) for falls in (top, any_word, by_attention)]
    ratios = (f"{mean / means[1]:.1f}" for mean in (means[0], means[2]))
    times = f"{statistics.median(waits):.2f}", f"{max(waits):.2f}"
    return [
        data.name,
        model.name.split("-")[1],
        *(f"{mean:.3f}" for mean in means[:2]),
        *ratios,
        *times,
    ]


def long_texts(model: Path, data: Path) -> list[str]:
    """The effect of the top word that is found, against that of the best of all the words."""
    found, best, calls = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        hf_agn.export(model, Path(scratch, "export"), int8=True)
        predictor = hf_agn.load(Path(scratch, "export"))
    scorer, texts = predictor.scorer, read(data, "test").texts
    for text in [text for text in texts if len(find_words(text)) > LONG_WORDS][:LONG_TEXTS]:
        text = text[: find_words(text)[LONG_WORDS - 1]["end"]]
        with patch.object(scorer, "answer", wraps=scorer.answer) as answer:
            [explanation] = predictor.explain([text])
        calls.append(1 + sum(len(call.args[0]) for call in answer.call_args_list))
        words, label = explanation["words"], predictor.task.labels.index(explanation["label"])
        scores = predictor.scores([text, *(remove_words(text, [word]) for word in words)])
        log_odds = predictor.task.kind.log_odds(scores, label)
        falls = log_odds[0] - log_odds[1:]
        found.append(falls[max(range(len(words)), key=lambda at: words[at]["contribution"])])
        best.append(falls.max())
    return [data.name, str(max(calls)), f"{sum(found) / sum(best):.2f}"]


def wrong_labels(data: Path) -> list[str]:
    shares, waits = [], []
    for seed in range(SEEDS):
        rows, changed = flipped(data, seed)
        dataset, clock = rows.dataset(), time.perf_counter()
        suspects = hf_agn.inspect(dataset, suspects=True)["suspects"][: len(changed)]
        waits.append(time.perf_counter() - clock)
        shares.append(100 * sum(found["line"] - 1 in changed for found in suspects) / len(changed))
    spread = f"{statistics.mean(shares):.1f} ± {statistics.stdev(shares):.1f}"
    return [data.name, spread, f"{statistics.median(waits):.1f}"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--long", action="store_true", help="explain long texts instead")
    arguments = parser.parse_args()
    if arguments.long:
        lines = [
            long_texts(trained(arguments.models, arguments.data / name, "default", "all"), texts)
            for name, long in LONG.items()
            for texts in [arguments.data / long]
        ]
        print(f"# Explaining {LONG_TEXTS} texts of {LONG_WORDS} words, with an 8-bit export\n")
        print(
            markdown_table(["texts", "most predictions", "top word's effect, of the best"], lines)
        )
        return
    lines = [
        faithfulness(data, trained(arguments.models, data, recipe, part))
        for name, part in PARTS.items()
        for data in [arguments.data / name]
        for recipe in ("default", "fast")
    ]
    headings = ["data", "model", "top word", "random word", "ratio", "ratio by attention"]
    print(f"# Explaining\n\n## The fall in the score without one word, on {TEXTS} test texts\n")
    print("The sst2 models learnt from 1,000 rows.\n")
    print(markdown_table([*headings, "median seconds", "most seconds"], lines))
    print(f"\n## With {FLIPPED_SHARE:.0%} of the labels flipped, {SEEDS} seeds\n")
    lines = [wrong_labels(arguments.data / name) for name in ("trec", "subj", "ag_news_small")]
    print(markdown_table(["data", "flipped rows among as many suspects, %", "seconds"], lines))


if __name__ == "__main__":
    main()
