"""What a model is for: its labels and columns, and how its scores become an answer."""

from hf_agn.task.kinds import MULTI_LABEL, SINGLE_LABEL, Kind, kind_for
from hf_agn.task.rows import (
    BLANK,
    Label,
    Text,
    cells_of,
    from_halves,
    halves,
    is_empty,
    names_in,
    shown,
    with_cells,
    without_cells,
)
from hf_agn.task.stored import BY_TIME, DataSet, StoredTask
from hf_agn.task.task import Answers, Columns, Task

__all__ = [
    "BLANK",
    "BY_TIME",
    "MULTI_LABEL",
    "SINGLE_LABEL",
    "Answers",
    "Columns",
    "DataSet",
    "Kind",
    "Label",
    "StoredTask",
    "Task",
    "Text",
    "cells_of",
    "from_halves",
    "halves",
    "is_empty",
    "kind_for",
    "names_in",
    "shown",
    "with_cells",
    "without_cells",
]
