"""Self-contained HTML pages. Jinja escapes everything that it is given."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hf_agn.serving.occlusion import MAX_CHARACTERS
from hf_agn.tables.printing import visible
from hf_agn.tables.staging import staged_file

# Below this, the strongest word of a text is not drawn at full colour.
NOTABLE_CONTRIBUTION = 0.5


def pieces(explanation: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """The whole text in order: each word with its entry, and what lies between with `None`."""
    for part, key in enumerate(key for key in ("text", "text_pair") if key in explanation):
        text, done = explanation[key], 0
        if part:
            yield "\n", None
        for word in (word for word in explanation["words"] if word.get("part", 0) == part):
            yield text[done : word["start"]], None
            yield word["word"], word
            done = word["end"]
        yield text[done:MAX_CHARACTERS] + "…" * (len(text) > MAX_CHARACTERS), None


def strongest(explanation: dict[str, Any]) -> float:
    return float(
        max([NOTABLE_CONTRIBUTION, *(abs(w["contribution"]) for w in explanation["words"])])
    )


def commonest_counts(word: dict[str, Any], shown: int = 3) -> str:
    counts = sorted(word["counts"].items(), key=lambda item: -item[1])
    listed = ", ".join(f"{label} {count:,}" for label, count in counts[:shown])
    rest = sum(count for _, count in counts[shown:])
    return f"{listed}, others {rest:,}" if rest else listed or "not seen"


def write_page(template: str, path: Path, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("hf_agn.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {"percent": "{:.1%}".format, "thousands": "{:,}".format}
    environment.globals |= {f.__name__: f for f in (pieces, strongest, commonest_counts)}
    with staged_file(path) as staged:
        staged.write_text(environment.get_template(template).render(values), encoding="utf-8")
