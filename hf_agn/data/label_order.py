"""Checking `--ordered` and `--label-order` against the labels that the rows have."""

import itertools
import logging
from collections.abc import Sequence

from hf_agn.data.labels import LabelSet
from hf_agn.errors import InputError, listing
from hf_agn.options import Names, as_names
from hf_agn.task import Task, shown
from hf_agn.task.levels import numbers_of

logger = logging.getLogger(__name__)


def _split(written: str, labels: LabelSet) -> list[str]:
    """Split `low, medium, high` into label names. A label with a comma in it stays whole."""
    most_parts = 1 + max(name.count(",") for name in labels.names)
    parts = written.split(",")
    names = []
    while parts:
        runs = ((size, labels.name_of(",".join(parts[:size]))) for size in range(most_parts, 0, -1))
        size, name = next(run for run in runs if run[1] in labels.names or run[0] == 1)
        names.append(name)
        del parts[:size]
    return list(filter(None, names))


def _levels_of(task: Task) -> list[str]:
    """Return the labels that an order must place: all but the none label. Refuse multi-label."""
    if not task.kind.is_exclusive:
        raise InputError(
            "Ordered labels need one label to a row, and these rows may have several. Leave out "
            "--ordered and --label-order."
        )
    return [name for name in task.labels if name != task.none_label]


def order_by_number(task: Task) -> tuple[str, ...]:
    """Return a task's labels from the lowest number to the highest, for `--ordered`."""
    levels = _levels_of(task)
    numbers = numbers_of(levels)
    if numbers is None:
        raise InputError(
            f"--ordered needs labels that are different numbers, and these are: {listing(levels)}. "
            "Give their order instead, as in --label-order low,medium,high."
        )
    return tuple(name for _, name in sorted(zip(numbers, levels, strict=True)))


def order_as_given(task: Task, given: Names) -> tuple[str, ...]:
    """Return the order that `--label-order` gives, in the task's spelling. It must be complete."""
    levels = _levels_of(task)
    labels = LabelSet(task.labels)
    if isinstance(given, str):
        order = _split(given, labels)
    else:
        order = list(map(labels.name_of, as_names(given)))
    order = [name for name in order if name != task.none_label]
    if lacking := [shown(name) for name in levels if name not in order]:
        raise InputError(
            f"--label-order lacks these labels: {listing(lacking)}. It has: {listing(order)}. Name "
            "every label, from the lowest to the highest. Give one that is no level with "
            "--none-label."
        )
    if twice := [name for name in dict.fromkeys(order) if order.count(name) > 1]:
        raise InputError(f"--label-order has {listing(twice)} more than once. Name each once.")
    if unused := [name for name in order if name not in levels]:
        logger.warning(
            f"No row has these levels, so the model cannot give them: {listing(unused)}."
        )
    return tuple(order)


def order_after_update(task: Task, earlier: Sequence[str], given: Names) -> tuple[str, ...]:
    """Return the order of an updated model's labels, which is empty if they have none.

    A new label needs `--label-order`, unless all are numbers. So does a merge of two labels that
    are not neighbours.

    Args:
        task: The updated task.
        earlier: The source's order under the new names, in which a merged label stands twice.
        given: What `--label-order` says, if anything.
    """
    if given is not None:
        return order_as_given(task, given)
    order = [name for name, _ in itertools.groupby(earlier) if name != task.none_label]
    if not order:
        return ()
    unplaced = [name for name in _levels_of(task) if order.count(name) != 1]
    numbers = numbers_of([*order, *unplaced])
    if numbers is not None and sorted(own := numbers[: len(order)]) in (own, own[::-1]):
        ranked = sorted(zip(numbers, [*order, *unplaced], strict=True), reverse=own[0] > own[-1])
        return tuple(name for _, name in ranked)
    if unplaced:
        raise InputError(
            f"The model's labels are ordered, and it must be told where these go: "
            f"{listing(unplaced)}. Give the whole order with --label-order. So far it is: "
            f"{listing(dict.fromkeys(order))}."
        )
    return tuple(order)
