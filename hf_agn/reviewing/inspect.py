"""The `inspect` command: showing how a file's columns, labels and texts are read."""

import logging
from array import array
from collections.abc import Iterator

from hf_agn.data.columns import ColumnRequest, NoLabelsError, choose_texts
from hf_agn.data.identity import text_identity
from hf_agn.data.labelled import LabelledRows, describe_texts
from hf_agn.data.labels import LabelSet
from hf_agn.data.scripts import count_words
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.data.table import Table
from hf_agn.options import InspectOptions, verb
from hf_agn.results import DataSummary, Suspect
from hf_agn.reviewing.other_columns import OtherColumns
from hf_agn.task import Label, Text, halves, names_in, without_cells

logger = logging.getLogger(__name__)


def _suspects(
    rows: LabelledRows, kept: list[tuple[int, Text, Label]], labels: LabelSet
) -> Iterator[Suspect]:
    """Yield the rows whose labels look wrong, the most suspect first.

    Args:
        rows: The rows after they have been read.
        kept: Each row's number in the file, its text and its label.
        labels: The labels' spellings.
    """
    # These load SciPy and scikit-learn, which take longer than the rest of the command.
    from hf_agn.data.splits import find_units
    from hf_agn.reviewing.suspects import rank_suspects

    named = [list(names_in(labels.named(label))) for _, _, label in kept]
    units = find_units(rows.identities, rows.groups)
    texts = [text for _, text, _ in kept]
    for row, likelier, margin in rank_suspects(texts, named, units, rows.kind):
        line, text, label = kept[row]
        suspect = Suspect(
            line=line,
            text=halves(text)[0],
            label=labels.named(label),
            suggested=rows.kind.label(likelier),
            disagreement=margin,
        )
        if not isinstance(text, str):
            suspect["text_pair"] = text[1]
        yield suspect


def _without_labels(table: Table, request: ColumnRequest, why: NoLabelsError) -> DataSummary:
    """Summarise the texts of a table that has no labels.

    Args:
        table: The table, not yet read.
        request: The columns that were asked for.
        why: The reason for having no labels. It is raised if there are no texts either.
    """
    columns = choose_texts(table, request)
    identities = array("q")
    lengths = array("L")
    empty = 0
    for record in table.records:
        text = columns.read_prose(table, record)
        if words := sum(map(count_words, halves(text))):
            identities.append(text_identity(text))
            lengths.append(words)
        else:
            empty += 1
    if not lengths:
        raise why
    logger.warning(f"There are no labels to train on. {why.for_terminal}")
    summary = describe_texts(table, columns, identities, lengths)
    summary["left_out"] = empty
    return summary


@verb(InspectOptions)
def inspect(options: InspectOptions) -> DataSummary:
    """Show how the training rows were understood: columns, labels, lengths and duplicates.

    Example:
        >>> hf_agn.inspect("tickets.csv", suspects=True)["suspects"][:10]
    """
    splits = find_splits(options.data, options.encoding)
    request = ColumnRequest.from_options(options)
    opener = pick_split(splits, "train", *splits)
    table = opener(request)
    try:
        rows = LabelledRows(lambda _: table, request, keep_empty_texts=False)
    except NoLabelsError as error:
        if request.label:
            raise
        return _without_labels(table, request, error)
    others = OtherColumns(rows)
    kept = []
    try:
        for text, label in rows:
            others.add(text, label)
            if options.suspects:
                kept.append((rows.record.number, without_cells(text), label))
    except NoLabelsError as error:
        if "no text" in rows.left_out or table.name == "standard input":
            raise
        return _without_labels(opener(request), request, error)
    labels = rows.label_set(options.keep_label_spellings)
    summary = rows.summary(labels)
    if obstacle := rows.why_untrainable(labels):
        logger.warning(obstacle)
    elif helpful := others.helpful(labels):
        summary["helpful_columns"] = helpful
    if options.suspects:
        summary["suspects"] = [] if obstacle else list(_suspects(rows, kept, labels))
    return summary
