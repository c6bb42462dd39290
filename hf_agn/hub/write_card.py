"""The verbs that describe and publish a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hf_agn.errors import InputError
from hf_agn.evaluation.evaluate import Location


def check_visibility(public: bool, private: bool) -> None:
    if public and private:
        raise InputError("Give --public or --private, not both.")


def push(
    model: Location,
    repo_id: str,
    *,
    public: bool = False,
    private: bool = False,
    token: str | None = None,
) -> dict[str, Any]:
    """Upload a saved folder to the Hub in one commit: weights, tokenizer, code and card.

    It goes only to a private repository unless `public` is true.

    Example:
        >>> hf_agn.push("ticket-model", "acme/ticket-model")["url"]
    """
    from hf_agn.hub.push import publish

    check_visibility(public, private)
    return publish(Path(model).expanduser(), repo_id, public, token)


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
    from hf_agn.atomic.replacing import staged_file
    from hf_agn.hub.card import CARD_FILE, History, make_card
    from hf_agn.hub.provenance import short_name
    from hf_agn.inference.backends.pytorch import load_saved

    folder = Path(model).expanduser()
    history = History(data, base_model, training_rows=training_rows, metrics=metrics or {})
    card = make_card(short_name(folder), load_saved(folder).model.config, history)
    with staged_file(folder / CARD_FILE) as path:
        card.save(path)
    return folder / CARD_FILE
