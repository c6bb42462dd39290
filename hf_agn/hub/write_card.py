"""A card for a model that a user's own script saved."""

from collections.abc import Mapping
from pathlib import Path

from hf_agn.atomic.own_files import CARD_FILE, is_foreign_card
from hf_agn.atomic.replacing import staged_file
from hf_agn.errors import InputError
from hf_agn.hub.card import History, Origin, make_card
from hf_agn.inference.backends.pytorch import load_saved
from hf_agn.options import Location
from hf_agn.results import Metrics
from hf_agn.utils.local_paths import short_name


def write_card(
    model: Location,
    *,
    data: str | None = None,
    base_model: str | None = None,
    training_rows: int | None = None,
    metrics: Mapping[str, Metrics] | None = None,
) -> Path:
    """Write `README.md` into a saved model's folder, and return its path.

    Args:
        model: The folder.
        data: The training data's Hub id or file.
        base_model: The encoder that the model was built from.
        training_rows: How many rows it was trained on.
        metrics: What `evaluate` returned, for each split.

    Example:
        >>> scores = hf_agn.evaluate("ticket-model", "test.csv")
        >>> hf_agn.write_card("ticket-model", data="acme/tickets", metrics={"test": scores})
    """
    folder = Path(model).expanduser()
    if is_foreign_card(folder / CARD_FILE):
        raise InputError(
            f"{folder / CARD_FILE} exists, and hf-agn did not write it. Move it first."
        )
    origin = Origin("trained", base_model)
    history = History(data, origin, training_rows=training_rows, metrics=metrics or {})
    card = make_card(short_name(folder), load_saved(folder, "cpu").model.config, history)
    with staged_file(folder / CARD_FILE) as path:
        card.save(path)
    return folder / CARD_FILE
