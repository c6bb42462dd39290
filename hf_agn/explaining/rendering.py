"""Self-contained HTML pages. Jinja escapes everything that it is given."""

import os
from collections.abc import Iterator
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hf_agn.atomic.outputs import OutputFile, resolved
from hf_agn.errors import InputError
from hf_agn.explaining.occlusion import MAX_CHARACTERS, texts_in
from hf_agn.results import Explanation, Word
from hf_agn.task import shown
from hf_agn.utils.escaping import visible

# Below this, the strongest word of a text is not drawn at full colour. Set by hand.
NOTABLE_CONTRIBUTION = 0.5
# The head of each of our pages has this, and hardly any other page's does.
SIGNATURE = b"""content="default-src 'none'; style-src 'unsafe-inline'">"""


def pieces(explanation: Explanation) -> Iterator[tuple[str, Word | None]]:
    """Split an explained text into words and the gaps between them, for highlighting.

    It yields (word, its record with its contribution) and (gap, `None`), in the text's order.
    """
    for part, text in enumerate(texts_in(explanation)):
        done = 0
        if part:
            yield "\n", None
        for word in (word for word in explanation["words"] if word.get("part", 0) == part):
            yield text[done : word["start"]], None
            yield word["word"], word
            done = word["end"]
        yield text[done:MAX_CHARACTERS] + ("…" if len(text) > MAX_CHARACTERS else ""), None


def strongest(explanation: Explanation) -> float:
    """Return the largest absolute contribution of a text's words, to scale their colours by.

    It has a floor, so that a text of only weak words is drawn pale.
    """
    return float(
        max([NOTABLE_CONTRIBUTION, *(abs(w["contribution"]) for w in explanation["words"])])
    )


def commonest_counts(word: Word, most: int = 3) -> str:
    """Format a word's training counts by label, such as "cards 12, fees 3, others 2".

    Only the `most` labels with the highest counts are named.
    """
    counts = sorted(word["counts"].items(), key=lambda item: -item[1])
    listed = ", ".join(f"{shown(label)} {count:,}" for label, count in counts[:most])
    rest = sum(count for _, count in counts[most:])
    return f"{listed}, others {rest:,}" if rest else listed or "not seen"


def percent(share: float) -> str:
    """Format a share as a percentage, which is 100.0% only if the share is exactly 1."""
    return f"{share if share == 1 else min(share, 0.999):.1%}"


def score(share: float) -> str:
    """Format a model's score as a percentage. No model is certain, so none is 100.0%."""
    return "over 99.9%" if share > 0.999 else percent(share)


def page_at(given: str | os.PathLike[str]) -> OutputFile:
    """Return the output file for an HTML page. It may replace only a page that hf-agn wrote."""
    path = resolved(given)
    if Path(given).suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{given} is not the name of a page. Give a file that ends in .html.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if SIGNATURE not in file.read(512):
                raise InputError(f"{given} exists, and hf-agn did not write it. Give another name.")
    return OutputFile(given, overwrite=True)


def write_page(template: str, page: OutputFile, **values: object) -> None:
    """Render a template of `explaining` or `evaluation` with `values`, and write it to `page`."""
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(f"hf_agn.{name}") for name in ("explaining", "evaluation")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {"percent": percent, "score": score, "shown": shown}
    environment.filters["thousands"] = "{:,}".format
    environment.globals |= {f.__name__: f for f in (pieces, strongest, commonest_counts, enumerate)}
    with page.staged() as staged:
        staged.write_text(environment.get_template(template).render(values), encoding="utf-8")
