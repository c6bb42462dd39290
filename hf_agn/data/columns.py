"""Finding the text and the label among a table's columns."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from hf_agn.data.cells import Choices, cell_text
from hf_agn.data.dotted import nested_names
from hf_agn.data.labels import label_key
from hf_agn.data.scripts import UNSPACED_RANGES
from hf_agn.data.table import Table, header_of, name_key
from hf_agn.data.texts import TEXT_NAMES, TextColumns, match_columns
from hf_agn.errors import InputError, listing
from hf_agn.options import as_names
from hf_agn.task import Columns, Task
from hf_agn.task.features import Feature

logger = logging.getLogger(__name__)

LABEL_NAMES = (
    *("label", "labels", "class", "category", "sentiment", "intent", "target", "topic", "tag"),
    *("rating", "stars", "cats"),
)
PLURAL_NAMES = {"label": ("tags", "categories", "topics", "intents", "classes")}
UNSPACED_LETTER = re.compile(f"[{UNSPACED_RANGES}\uac00-\ud7a3]")
BOOLEAN_WORDS = {"true": True, "yes": True, "x": True, "false": False, "no": False, "": False}
# A text counts as prose from this many words, or characters in a script without spaces. These
# three numbers were set by hand. Every other rule here goes by a simple majority of the sample.
MIN_PROSE_WORDS = 3
MIN_PROSE_CHARACTERS = 8
MAX_STRAY_SHARE = 0.25  # of the cells of a 0/1 column that may hold something else


class NoLabelsError(InputError):
    """Raised for rows that have no labels, as in the hidden test split of a competition."""


@dataclass(frozen=True)
class ColumnRequest:
    """How to read a table: which columns the user named, and the options for parsing it.

    A column is given by its name, or by its position from 1. One that is not given is inferred.

    Args:
        text: The columns that are joined to make the text.
        pair: The column of the second text of a pair.
        label: The label column, or one 0/1 column for each label.
        group: The column whose equal values keep rows in the same split.
        features: The columns that are not prose, and are counted beside the words.
        noted: A further column to read, such as the time.
        extra_flag: The flag that named `noted`, for messages.
        id: The column of row ids.
        more: Columns that another model reads, so that their dotted names are reached too.
        multi_label: Whether a row can have several labels. `None` leaves it to the data.
        usual: The columns that a model was trained on, which are tried before inferring any.
        label_names: The labels of that model.
        none_label: The label that means "none of these". With "", a blank cell means that.
        renamed: New label names, by the `label_key` of the old name.
        encoding: The file's encoding. It is detected if `None`, as are the next two.
        separator: The separator of a delimited file.
        quote: Its quote character.
        no_header: Whether the first row is data.
        texts_only: Whether the labels are not needed.
        html_to_text: Whether HTML is converted to its visible text.
    """

    text: Sequence[str] = ()
    pair: str | None = None
    label: Sequence[str] = ()
    group: str | None = None
    features: Sequence[str] = ()
    noted: str | None = None  # a further column to read, such as the time
    extra_flag: str = "--time-column"
    id: str | None = None
    more: Sequence[str] = ()
    multi_label: bool | None = None  # None leaves it to the data
    usual: Columns = Columns()
    label_names: Sequence[str] = ()
    none_label: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)  # by the `label_key` of an old name
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    no_header: bool = False
    texts_only: bool = False
    html_to_text: bool = True

    @classmethod
    def from_options(cls, options: object) -> Self:
        """Build the settings for reading a table from options such as `text_column` and `encoding`.

        `options` has them as attributes, and comes from a command or from a study's data set.
        """
        chosen = vars(options)
        try:
            "".encode(chosen.get("encoding") or "utf-8")
        except LookupError:
            raise InputError(
                f'"{chosen["encoding"]}" is no encoding. Give --encoding a name such as utf-8, '
                "cp1252 or shift_jis."
            ) from None
        return cls(
            text=as_names(chosen.get("text_column")),
            pair=next(iter(as_names(chosen.get("text_pair_column"))), None),
            label=as_names(chosen.get("label_column")),
            group=next(iter(as_names(chosen.get("group_column"))), None),
            features=as_names(chosen.get("feature_column")),
            noted=next(iter(as_names(chosen.get("time_column") or chosen.get("by"))), None),
            extra_flag="--by" if chosen.get("by") else "--time-column",
            id=next(iter(as_names(chosen.get("id_column"))), None),
            multi_label=chosen.get("multi_label") or None,
            none_label=chosen.get("none_label"),
            encoding=chosen.get("encoding"),
            separator=chosen.get("separator"),
            quote=chosen.get("quote"),
            no_header=bool(chosen.get("no_header")),
        )

    def for_task(self, task: Task) -> Self:
        """Return a copy of these reading settings, completed with a model's columns and labels.

        Columns that the user named still win. The model decides multi-label and HTML conversion.
        """
        return replace(
            self,
            multi_label=task.multi_label,
            usual=task.columns,
            html_to_text=task.columns.html_to_text,
            label_names=task.labels,
            none_label=task.none_label if self.none_label is None else self.none_label,
        )

    def names(self) -> list[str]:
        """Return the names of the columns that the user gave, then those a model was trained on."""
        given = (*self.text, *self.label, self.pair, self.group, self.noted, self.id)
        usual = (*self.usual.text, self.usual.pair, self.usual.label, self.usual.group)
        features = (*self.features, *self.usual.feature_names)
        return [name for name in (*given, *usual, *features, *self.more) if name]


Opener = Callable[[ColumnRequest], Table]


def _matching_columns(table: Table, name: str) -> list[str]:
    """Return the columns that a user's `name` can mean.

    An exact match wins. Otherwise a number is a position from 1, and any other name matches
    whatever its case, spaces and punctuation.
    """
    if name in table.columns:
        return [name]
    if name.isdecimal():  # a position, from 1
        return table.columns[int(name) - 1 : int(name)]
    return [column for column in table.columns if name_key(column) == name_key(name)]


def _column_advice(table: Table, candidates: list[str], role: str) -> str:
    """Return the advice that ends an error about a column that is missing or ambiguous.

    Args:
        candidates: The columns that could have the role: none, or several.
        role: What the column is for, such as "text" or "label".
    """
    if len(table.columns) == 1 and role == "label":
        if table.has_header:
            return "Add a column of labels. If the cells were not split, give --separator."
        return "Add labels. If they are the lines' first words, pass --no-header --label-column 1."
    if not table.has_header:
        return f"Pass --no-header, and give its position, from 1, with --{role}-column."
    advice = f"Choose one with --{role}-column."
    nested = nested_names(table.sample[0].cells)
    if nested and not candidates:
        advice += f" A dotted name reaches into an object: {listing(nested)}."
    elif role == "label" and table.label_candidates:
        advice += " Name the question that the annotators answered; each needs its own model."
    elif role == "text" and len(candidates) == 2:
        names = (
            n if re.fullmatch(r"[\w ().-]+", n) else table.columns.index(n) + 1 for n in candidates
        )
        advice += ' To use both, give --text-column "{}" --text-column "{}".'.format(*names)
    elif role == "label" and len(_indicator_columns(table, ())) > 1:
        advice += " If each column of 0s and 1s is a label, pass --multi-label."
    elif not candidates:
        advice += " If the first row is no header, pass --no-header and give a position, from 1."
    return advice


def _single_candidate(table: Table, candidates: list[str], role: str, name: str) -> str:
    """Return the only candidate, or raise an error that says how to choose a column.

    Args:
        candidates: The columns that could have the role.
        role: What the column is for, as in its flag: "text", "label", "text-pair" or "group".
        name: The name that was looked for.
    """
    if len(candidates) == 1:
        return candidates[0]
    problem = f'has no column named "{name}"'
    if candidates:
        problem = f"has several columns that could be the {role}: {listing(candidates)}"
    elif name == role and not table.has_header:
        problem = f"has no header, and no column that is plainly the {role}"
    kind = NoLabelsError if role == "label" and not candidates else InputError
    raise kind(
        f"{table.name} {problem}. Its columns are: {listing(table.columns)}.\n"
        + _column_advice(table, candidates, role)
    )


def sampled_values(table: Table, column: str) -> list[str]:
    """Return a column's non-empty values in the table's first rows, as stripped strings."""
    return [text for row in table.sample if (text := cell_text(row.cells.get(column)).strip())]


def holds_prose(values: list[str]) -> bool:
    """Return whether most values are several words long, and most are distinct."""
    wordy = sum(
        len(text.split()) >= MIN_PROSE_WORDS
        or (len(text) >= MIN_PROSE_CHARACTERS and UNSPACED_LETTER.search(text) is not None)
        for text in values
    )
    return wordy > len(values) / 2 and len(set(values)) > len(values) / 2


def holds_categories(values: list[str]) -> bool:
    """Return whether the values repeat as labels do: twice or more, on average."""
    return len(set(values)) <= len(values) / 2


def _holds_ids(column: str, values: list[str]) -> bool:
    """Return whether a column is named `id`, or holds only distinct whole numbers."""
    numbered = all(text.isdecimal() for text in values) and len(values) > 2
    return name_key(column) == "id" or (numbered and len(set(values)) == len(values))


def parse_indicator(cell: object) -> bool | None:
    """Read a cell of a 0/1 column, which may also say yes, no, true, false or x.

    Returns:
        Its truth value, which is false if it is empty. `None` if it holds anything else.
    """
    text = cell_text(cell).strip().casefold()
    try:
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    except ValueError:
        return BOOLEAN_WORDS.get(text)


def _holds_indicators(values: list[str]) -> bool:
    """Return whether the values are those of a 0/1 column.

    A few stray cells are allowed, so that they are reported later and the label is not lost.
    """
    return sum(parse_indicator(text) is None for text in values) <= MAX_STRAY_SHARE * len(values)


def _indicator_columns(table: Table, taken: Sequence[str]) -> list[str]:
    """Return the columns that hold 0/1 or yes/no values, except those `taken` for another use.

    An empty column counts only if the file leaves cells blank for 0: it may be a rare label's.
    """
    free = {
        column: sampled_values(table, column) for column in table.columns if column not in taken
    }
    binary = [column for column, values in free.items() if _holds_indicators(values)]
    has_zeros = any(parse_indicator(text) is False for column in binary for text in free[column])
    return [column for column in binary if free[column] or not has_zeros]


def _without_repeats(columns: list[str]) -> list[str]:
    """Drop numbered repeats of a header: `["tag", "tag (2)", "id"]` gives `["tag", "id"]`."""
    names = set(columns)
    return [c for c in columns if (header := header_of(c)) == c or header not in names]


def _holds_objects(table: Table, column: str) -> bool:
    """Return whether most sampled rows have a dict in this column."""
    return table.most_rows(lambda cells: isinstance(cells.get(column), dict))


def _infer_column(
    table: Table,
    role: str,
    names: Sequence[str],
    fits: Callable[[list[str]], bool],
    taken: Sequence[str],
) -> str:
    """Infer the text or the label column, or raise an error if it is ambiguous.

    A column named as the role wins, then one with a common name, then one whose values fit.

    Args:
        role: "text" or "label".
        names: Common names for such a column.
        fits: Tells whether a column's sampled values suit the role.
        taken: The columns that already have another role.
    """
    free = [column for column in table.columns if column not in taken]
    if role == "label":  # Columns that repeat a header count as one.
        free = _without_repeats(free)
    else:
        free = [column for column in free if column == role or not _holds_objects(table, column)]
    values = {column: sampled_values(table, column) for column in free}
    filled = [column for column in free if values[column]]
    if len(table.columns) > 1:
        filled = [column for column in filled if not _holds_ids(column, values[column])]
    candidates = (
        [column for column in free if name_key(column) == role]
        or [column for column in free if name_key(column) in names]
        or [column for column in free if role == "text" and column.endswith(".text")]
        or [column for column in free if name_key(column) in PLURAL_NAMES.get(role, ())]
        or (filled if len(filled) == 1 else [c for c in filled if fits(values[c])])
    )
    if not table.has_header and len(table.columns) > 1:  # No column wins by elimination.
        is_plain = fits if role == "text" else lambda cells: not holds_prose(cells)
        candidates = [column for column in candidates if is_plain(values[column])]
    elif len(candidates) == 1 and name_key(candidates[0]) != role:
        # A usual name does not make a nearly empty column better than a full one.
        full = [c for c in filled if 2 * len(values[c]) > len(table.sample) and fits(values[c])]
        if 2 * len(values[candidates[0]]) < len(table.sample):
            candidates += full
    return _single_candidate(table, candidates, role, role)


def named_column(table: Table, name: str, role: str) -> str:
    """Return the table's column for a name, or a position from 1, that the user gave.

    Unless exactly one matches, raise an error that suggests the flag for `role`, such as
    `--text-column` for "text".
    """
    found = _matching_columns(table, name)
    return _single_candidate(
        table, _without_repeats(found) if role == "label" else found, role, name
    )


def _if_present(table: Table, name: str | None) -> str | None:
    """Return `name` if the table has such a column, and otherwise `None`."""
    return name if name is not None and _matching_columns(table, name) else None


def choose_group_column(table: Table, request: ColumnRequest) -> str | None:
    """Return the column whose equal values keep rows in the same split, or `None`.

    It is the one that the user named, or else the one that the model was trained with, if present.
    """
    name = request.group or _if_present(table, request.usual.group)
    return None if name is None else named_column(table, name, "group")


def column_for(table: Table, name: str, flag: str) -> str:
    """Return the column for a name or a position that the user gave, such as the time column.

    Args:
        flag: The flag that gave the name, for the error if no single column matches.
    """
    if len(found := _matching_columns(table, name)) != 1:
        raise InputError(
            f'{table.name} has {"several columns" if found else "no column"} named "{name}". Its '
            f"columns are: {listing(table.columns)}.\nChoose one with {flag}."
        )
    return found[0]


def _model_columns(table: Table, own: Columns) -> TextColumns | None:
    """Find the text columns that a model was trained on (`own`) in a table, or return `None`.

    Without a header, the same position may hold something else, so the columns must hold prose.
    """
    found = match_columns(own, table.columns) if own.text else None
    if found is None or table.has_header:
        return found
    fits = not found.missing and all(holds_prose(sampled_values(table, c)) for c in found.first)
    return found if fits else None


def choose_texts(table: Table, request: ColumnRequest) -> TextColumns:
    """Choose the columns that make each row's text, and the second text of a pair.

    Those that the user named win, then those that the model was trained on. Otherwise one is
    inferred from the columns' names and values.
    """
    pair = request.pair or _if_present(table, request.usual.pair)
    if pair is None and request.usual.pair is not None:
        pair = _if_present(table, "text_pair") or request.usual.pair
    second = None if pair is None else named_column(table, pair, "text-pair")
    missing: Sequence[str] = ()
    features = [column_for(table, name, "--feature-column") for name in request.features]
    if request.text:
        first = [named_column(table, name, "text") for name in request.text]
    elif own := _model_columns(table, replace(request.usual, pair=second)):
        first = own.first
        missing = own.missing
    else:
        asked = [column for name in request.label for column in _matching_columns(table, name)]
        taken = asked or [column for column in table.columns if name_key(column) in LABEL_NAMES]
        taken += table.label_candidates if not asked else []
        taken += filter(None, [second, choose_group_column(table, request)])
        taken += _matching_columns(table, request.noted) if request.noted else []
        taken += [*features, *request.usual.feature_names]
        first = [_infer_column(table, "text", TEXT_NAMES, holds_prose, taken)]
    if second in first:
        raise InputError(f'"{second}" cannot be both texts of a pair. Change --text-pair-column.')
    texts = TextColumns(first, second, request.html_to_text, missing)
    if both := [column for column in features if column in texts.names]:
        raise InputError(
            f'"{both[0]}" cannot be both the text and a feature. Change --feature-column.'
        )
    texts = texts.with_features(
        request.usual.features or list(map(Feature, features)), table.columns
    )
    if len({feature.key for feature in texts.features.values()}) < len(texts.features):
        raise InputError(f"{listing(features)} have names that are too alike. Rename one.")
    if texts.missing:
        logger.warning(texts.missing_message(table.name))
    return texts


def _sampled_labels(table: Table, column: str) -> list[str]:
    """Return a column's non-empty values in the table's first rows, as stripped strings.

    A cell that holds the options selected in a labelling tool gives one value for each option.
    """
    cells = (record.cells.get(column) for record in table.sample)
    values = (value for cell in cells for value in (cell if type(cell) is Choices else [cell]))
    return [text for value in values if (text := cell_text(value).strip())]


def _holds_model_labels(table: Table, column: str, request: ColumnRequest) -> bool:
    """Return whether a column can stand in for the label column that a model was trained on.

    It must be named like a label, unless there are no names to go by, and at least half of its
    values must be labels of the model.
    """
    key = name_key(column)
    if request.usual.label is None and key in ("label", "labels"):
        return True
    is_named = key in (*LABEL_NAMES, *PLURAL_NAMES["label"]) or column in table.label_candidates
    is_anonymous = not table.has_header or request.usual.label is None
    if not is_named and (not is_anonymous or "predicted" in key):
        return False
    known = {*map(label_key, request.label_names), *request.renamed}
    values = [label_key(text) for text in _sampled_labels(table, column) if text != "[]"]
    if request.multi_label:  # A cell holds several names, in one of several notations.
        return 2 * sum(any(name in text for name in known) for text in values) >= len(values)
    return 2 * sum(text in known for text in values) >= len(values)


def choose_label_columns(
    table: Table, request: ColumnRequest, taken: Sequence[str]
) -> tuple[list[str], bool]:
    """Choose the label columns: those the user named, the model's training column, or a guess.

    Args:
        taken: The columns that already have another role, such as the text.

    Returns:
        The columns, and whether each is a 0/1 column for one label. If not, there is only one.
    """
    usual = _if_present(table, request.usual.label)
    if not table.has_header and usual in taken:
        usual = None
    if names := request.label or list(filter(None, [usual])):
        columns = list(dict.fromkeys(named_column(table, name, "label") for name in names))
        if both := [column for column in columns if column in taken]:
            raise InputError(
                f'"{both[0]}" cannot be both the text and the label, nor the label and a group '
                "or a feature. Change --label-column."
            )
        if len(_without_repeats(columns)) == 1:
            columns = _without_repeats(columns)
        return columns, len(columns) > 1
    if request.multi_label and not table.label_candidates:
        indicators = _indicator_columns(table, taken)
        wanted = set(map(name_key, request.label_names))
        indicators = [column for column in indicators if name_key(column) in wanted] or indicators
        rest = {name_key(c): c for c in table.columns if c not in (*indicators, *taken)}
        has_list = rest.keys() & {"label", "labels", *PLURAL_NAMES["label"]}
        if (
            len(indicators) > 1
            and not has_list
            and any(sampled_values(table, c) for c in indicators)
        ):
            alternatives = [rest[key] for key in rest if key in LABEL_NAMES and not wanted]
            if alternatives:
                raise InputError(
                    f"The labels of {table.name} could be in {listing(alternatives)}, or in the "
                    f"0/1 columns {listing(indicators)}. Give --label-column, once for each column."
                )
            return indicators, True
    if answers := [column for column in table.label_candidates if column not in taken]:
        if len(answers) > 1 and request.label_names:
            answers = [c for c in answers if _holds_model_labels(table, c, request)] or answers
        column = _single_candidate(table, answers, "label", "label")
    else:
        column = _infer_column(table, "label", LABEL_NAMES, holds_categories, taken)
    if request.label_names and not _holds_model_labels(table, column, request):
        own = "" if request.usual.label is None else f', "{request.usual.label}"'
        raise NoLabelsError(
            f"{table.name} lacks the model's label column{own}, and no other is plainly the "
            f"label. Its columns are: {listing(table.columns)}.\nIf one of them holds the true "
            "labels, name it with --label-column."
        )
    return [column], False


def _inferred(columns: Sequence[str], expected: Iterable[str]) -> str:
    """Return the column names quoted and listed for a message, or "" if all are in `expected`.

    The comparison ignores case, spaces and punctuation.
    """
    keys = set(map(name_key, expected))
    if keys.issuperset(map(name_key, columns)):
        return ""
    return listing(f'"{column}"' for column in columns)


def log_inferred_columns(
    table: Table,
    request: ColumnRequest,
    texts: TextColumns,
    label_columns: Sequence[str] = (),
    multi_label: bool = False,
) -> None:
    """Tell the user which columns were inferred, so that a wrong guess is noticed.

    Nothing is said of a column that the user named, that is a model's own, that is called `text`,
    `label` or `labels`, or that is the table's only one.

    Args:
        request: What the columns were chosen with.
        texts: The chosen text columns.
        label_columns: The chosen label columns, if labels are read.
        multi_label: Whether a row can have several labels.
    """
    if len(table.columns) == 1:
        return
    parts = []
    if not request.text and (names := _inferred(texts.found, ["text", *request.usual.text])):
        parts.append(f"the text from {names}")
    expected = ["label", "labels", *filter(None, [request.usual.label])]
    if len(label_columns) > 1:  # A model's own 0/1 columns are named after its labels.
        expected += request.label_names
    if not request.label and (names := _inferred(label_columns, expected)):
        parts.append(f"the {'labels' if multi_label else 'label'} from {names}")
    if parts:
        logger.info(f"Reading {' and '.join(parts)}.")
