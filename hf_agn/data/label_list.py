"""Reading `--labels`: the labels' names, and any descriptions and examples."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from hf_agn import limits
from hf_agn.data.cells import cell_text, parsed_cell
from hf_agn.data.columns import LABEL_NAMES, ColumnRequest
from hf_agn.data.labels import in_words, label_key
from hf_agn.data.readers.files import SUFFIXES, suffix_of
from hf_agn.data.readers.yaml_files import parse_yaml
from hf_agn.data.sources import open_texts
from hf_agn.data.table import Table, name_key
from hf_agn.errors import InputError, listing
from hf_agn.options import Data

logger = logging.getLogger(__name__)

NAME_HEADINGS = ("name", "labelname", *LABEL_NAMES, "queue", "team")
# In any other column, such as an id or an owner, nothing is read.
DESCRIPTION_HEADINGS = re.compile("descr|definition|meaning|explanation")
EXAMPLE_HEADINGS = re.compile("example|sample|utterance")
# A name tells something if it has a word of three letters, or of another script, besides these.
EMPTY_WORDS = re.compile(r"\b(?:label|class|category|queue|topic|intent|group|type|cat)\b")
TELLING_WORD = re.compile(r"[a-z]{3}|[^\W\d_a-z]")


class DescribedLabel(NamedTuple):
    """A label's name, with what the user says of it."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()

    @property
    def says_nothing(self) -> bool:
        """Whether the name is a mere number or code, such as `Q7`, and nothing else is given."""
        return not (self.description or self.examples or _is_telling(self.name))

    @property
    def wordings(self) -> list[str]:
        """The texts that stand for the label: its name as words, its description and examples."""
        name = in_words(self.name) if _is_telling(self.name) else ""
        return list(filter(None, [name, self.description, *self.examples])) or [self.name]


def _is_telling(name: str) -> bool:
    """Return whether a label's name has a real word in it, as `ORDER_2` does and `LABEL_2` not."""
    return TELLING_WORD.search(EMPTY_WORDS.sub("", in_words(name))) is not None


def _examples(cell: object) -> list[str]:
    """Return the examples in a cell: the items of a list, or a text split at line breaks or `|`."""
    cell = parsed_cell(cell)
    items = cell if isinstance(cell, list) else re.split(r"[\n|]", cell_text(cell))
    return [text for item in items if (text := cell_text(item).strip())]


def _from_words(written: str) -> DescribedLabel:
    """Read `billing`, `billing=About invoices` or `billing: About invoices`."""
    name, *description = re.split(r"=|:\s|\t", written, maxsplit=1)
    return DescribedLabel(name.strip(), "".join(description).strip())


def _from_mapping(described: Mapping[object, object]) -> Iterator[DescribedLabel]:
    """Read a mapping of each name to its description, its examples, or a mapping with both."""
    for name, value in described.items():
        if isinstance(value, Mapping):
            row = {str(key): cell for key, cell in value.items()}
            yield _from_cells(cell_text(name), row)
        elif isinstance(value, list | tuple):
            yield DescribedLabel(cell_text(name).strip(), "", tuple(_examples(list(value))))
        else:
            yield DescribedLabel(cell_text(name).strip(), cell_text(value).strip())


def _from_cells(name: str, cells: Mapping[str, object]) -> DescribedLabel:
    """Return a label with the description and the examples in those cells that are so headed."""
    described = (cells[key] for key in cells if DESCRIPTION_HEADINGS.search(name_key(key)))
    examples = (cells[key] for key in cells if EXAMPLE_HEADINGS.search(name_key(key)))
    return DescribedLabel(
        name.strip(),
        " ".join(cell_text(cell).strip() for cell in described).strip(),
        tuple(example for cell in examples for example in _examples(cell)),
    )


def _from_table(table: Table) -> Iterator[DescribedLabel]:
    """Read a table with a row for each label, or a file with a label on each line."""
    headings = {name_key(column): column for column in table.columns}
    name = next((headings[key] for key in NAME_HEADINGS if key in headings), None)
    if name is None and table.columns == ["text"]:
        yield from (_from_words(cell_text(row.cells.get("text"))) for row in table.records)
        return
    if name is None:
        raise InputError(
            f"{table.name} has no column of names. Its columns are: {listing(table.columns)}. Give "
            'it the header "name,description,examples", of which only the first is needed.'
        )
    read = (DESCRIPTION_HEADINGS, EXAMPLE_HEADINGS)
    unread = [
        c for key, c in headings.items() if c != name and not any(r.search(key) for r in read)
    ]
    if unread:
        logger.warning(
            f"{table.name}: these columns are not read: {listing(unread)}. Head them description "
            "or examples if they are that."
        )
    for row in table.records:
        if any(cell_text(cell).strip() for cell in row.cells.values()):
            yield _from_cells(cell_text(row.cells.get(name)), row.cells)


def names_a_file(given: Data) -> bool:
    """Return whether `--labels` is a file's path, and not the names themselves."""
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    return os.path.isfile(os.path.expanduser(given)) or suffix_of(Path(given)) in SUFFIXES


def _each_label(given: Data, request: ColumnRequest) -> Iterator[DescribedLabel]:
    """Yield the labels from any form that `--labels` takes."""
    if isinstance(given, str | os.PathLike) and names_a_file(given):
        path = Path(given).expanduser()
        if path.suffix.lower() in (".json", ".yaml", ".yml") and path.is_file():
            given = parse_yaml(path.read_bytes(), str(path), yaml.BaseLoader) or []
        else:
            return _from_table(open_texts(path, request))
    if isinstance(given, str):
        return (_from_words(part) for part in given.split(",") if part.strip())
    if isinstance(given, Mapping):
        return _from_mapping(given)
    if isinstance(given, Sequence) and not any(isinstance(item, Mapping) for item in given):
        return (_from_words(cell_text(item)) for item in given)
    return _from_table(open_texts(given, request))


def read_labels(given: Data, encoding: str | None = None) -> list[DescribedLabel]:
    """Return the labels that `--labels` names, or none if it is `None`. Check that they can do.

    Args:
        given: Names with commas between them, a file, a list, a mapping or a frame.
        encoding: A file's encoding, if it is not to be detected.
    """
    if given is None:
        return []
    labels: dict[str, DescribedLabel] = {}
    for label in _each_label(given, ColumnRequest(encoding=encoding)):
        if not label.name and not (label.description or label.examples):
            continue
        if not label.name:
            raise InputError(f'--labels: "{label.wordings[0]:.60}" has no name. Give it one.')
        if (first := labels.setdefault(label_key(label.name), label)) is not label:
            raise InputError(
                f'--labels has two labels of one name: "{first.name}" and "{label.name}". Rename '
                "one, or merge their rows."
            )
        if len(labels) > limits.LABELS.size:
            raise limits.LABELS.refusal("--labels", "Give the file that lists the labels")
    if len(labels) < 2:
        names = listing(label.name for label in labels.values()) or "none"
        raise InputError(
            f"--labels needs two or more, and has: {names}. Give a file of them, or names with "
            "commas, as in --labels billing,delivery."
        )
    return list(labels.values())


def with_descriptions(
    names: Sequence[str], given: Sequence[DescribedLabel], with_rows: Collection[str]
) -> list[DescribedLabel]:
    """Return each label with what `--labels` says of it, and warn of names that are mere codes.

    Args:
        names: All the labels, which may be more than those `given`.
        given: What `--labels` gave.
        with_rows: The labels that have rows, and so need no telling name.
    """
    if codes := [x.name for x in given if x.says_nothing and x.name not in with_rows]:
        logger.warning(
            f"These names say nothing of their texts, which are therefore guessed at random: "
            f"{listing(codes)}. Give --labels a table with a description of each."
        )
    by_name = {label.name: label for label in given}
    return [by_name.get(name, DescribedLabel(name)) for name in names]
