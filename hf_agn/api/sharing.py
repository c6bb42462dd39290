"""The verbs that describe and publish a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hf_agn.api.using import Location


def push(
    model: Location, repo_id: str, *, private: bool = False, token: str | None = None
) -> dict[str, Any]:
    """Publish a saved folder on the Hub in one commit: weights, tokenizer, code and card.

    Example:
        >>> hf_agn.push("ticket-model", "acme/ticket-model", private=True)["url"]
    """
    from hf_agn.hub.publishing import publish

    return publish(Path(model).expanduser(), repo_id, private, token)


def write_card(
    model: Location,
    *,
    data: str | None = None,
    base_model: str | None = None,
    training_rows: int | None = None,
    metrics: Mapping[str, Mapping[str, Any]] | None = None,
) -> Path:
    """Write `README.md` for a folder that your own script saved. `metrics` are by split.

    Example:
        >>> scores = hf_agn.evaluate("ticket-model", "test.csv")
        >>> hf_agn.write_card("ticket-model", data="acme/tickets", metrics={"test": scores})
    """
    from hf_agn.hub.card import CARD_FILE, History, make_card
    from hf_agn.hub.provenance import short_name
    from hf_agn.serving.torch_predictor import load_saved
    from hf_agn.tables.staging import staged_file

    folder = Path(model).expanduser()
    history = History(data, base_model, training_rows=training_rows, metrics=metrics or {})
    card = make_card(short_name(folder), load_saved(folder).model.config, history)
    with staged_file(folder / CARD_FILE) as path:
        card.save(path)
    return folder / CARD_FILE
