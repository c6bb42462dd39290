"""Turning the exports of labelling tools, and other nested rows, into plain columns.

An adapter takes a table and a `ColumnRequest`. It returns the plain table, or `None` for a table
of another kind. Where only texts are wanted, the rows stream, and none is merged with another.
"""

from hf_agn.data.adapters import argilla, chats, label_studio, prodigy
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.dotted import with_dotted_columns
from hf_agn.data.sheets import adapt_sheet
from hf_agn.data.table import Table

TEXTS_ONLY = ColumnRequest(texts_only=True)

ADAPTERS = (
    adapt_sheet,
    label_studio.adapt_tasks,
    label_studio.adapt_rows,
    argilla.adapt,
    prodigy.adapt,
    chats.adapt,
)


def adapted(table: Table, request: ColumnRequest = TEXTS_ONLY) -> Table:
    """Convert a labelling tool's export, chats or a review sheet to a table with plain columns.

    Any other table keeps its rows. In both cases, each nested field that `request` names with dots,
    such as `meta.topic`, is first added as a column.
    """
    table = with_dotted_columns(table, request.names())
    for adapter in ADAPTERS:
        if (plain := adapter(table, request)) is not None:
            return plain
    return table
