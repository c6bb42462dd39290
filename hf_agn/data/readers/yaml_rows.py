"""Load a YAML file of rows. It cannot be streamed, so its size is checked before it is built."""

import contextlib

import yaml

from hf_agn import limits
from hf_agn.data.readers.decoding import File, open_line_pieces
from hf_agn.data.readers.plain_texts import without_code_fence
from hf_agn.data.readers.yaml_files import parse_yaml

ADVICE = "Split it, or save its rows as CSV or JSON Lines"


def _read(path: File, encoding: str | None) -> str:
    """Read a whole file as one string, and refuse one that is past the size limit."""
    pieces = []
    room = limits.max_row_characters()
    most_lines = limits.max_row_parts()
    for piece in without_code_fence(open_line_pieces(path, encoding)):
        pieces.append(piece)
        room -= len(piece)
        if room < 0 or len(pieces) > most_lines:
            raise limits.TEXT.refusal(f"{path} is read whole, and", ADVICE)
    return "".join(pieces)


def _check_size(content: str, name: str) -> None:
    """Refuse YAML that has too many values or is nested too deeply, without building it.

    An alias counts as all the values that it repeats.
    """
    most = limits.YAML_VALUES.size
    deepest = limits.JSON_DEPTH.size
    values = 0
    unfinished: list[tuple[str | None, int]] = []  # each open list's anchor, and the count before
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            anchored[anchor] = values - before
        elif isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            values += anchored.get(event.anchor, 1)
        else:
            values += 1
        if values > most:
            raise limits.YAML_VALUES.refusal(name, ADVICE)
        if len(unfinished) > deepest:
            raise limits.JSON_DEPTH.refusal(f"{name} is nested too deeply: it", "Flatten it")


def load_yaml_rows(path: File, encoding: str | None) -> object:
    """Load a YAML file with every value as a string, so that a label `no` is not `False`."""
    content = _read(path, encoding)
    with contextlib.suppress(yaml.YAMLError):  # Parsing it below names the place and the cause.
        _check_size(content, str(path))
    return parse_yaml(content, str(path), yaml.BaseLoader)
