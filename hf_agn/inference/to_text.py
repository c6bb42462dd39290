"""`hf_agn.to_text`, for programs that call the stock `pipeline` or a graph themselves."""

import functools
from pathlib import Path
from typing import Any

from hf_agn.data.texts import TEXT, TEXT_PAIR
from hf_agn.inference.hub_files import folder_version, model_folder
from hf_agn.inference.inputs import InputReader, as_record
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import Predictor
from hf_agn.task import Columns


@functools.lru_cache(maxsize=16)
def _saved_columns(folder: Path, version: str) -> Columns:
    """Load the model in `folder`, and return the names of the columns that it was trained on.

    The result is cached. `version` is only part of the cache's key, and changes with the files.
    """
    return load_scorer(folder, compiled=False, device="cpu").task.columns


def _columns_of(model: Any) -> Columns:
    """Return the names of the columns that a model was trained on, and whether it converts HTML.

    `model` is a predictor, a config, a model, a pipeline, a folder or a Hub id.
    """
    if isinstance(model, Predictor):
        return model.task.columns
    pipeline_config = getattr(getattr(model, "model", None), "config", None)
    for config in (model, getattr(model, "config", None), pipeline_config):
        if config is not None and hasattr(config, "text_columns"):
            return Columns.from_stored(vars(config))
    folder = model_folder(model).absolute()
    return _saved_columns(folder, repr(folder_version(folder)))


def to_text(model: object, record: object) -> str | dict[str, str]:
    """Return the text that a model reads for a record, or for a raw text.

    It joins the model's text columns, turns HTML into the text that a reader sees, and puts a token
    for each feature column first. hf-agn's own commands do so themselves, so give them the record.
    E-mail cleaning comes later, in the tokenizer.

    Args:
        model: A `pipeline`, its model, what `hf_agn.load` returned, a folder or a Hub id.
        record: A mapping with the model's columns, a row of a DataFrame, a text or a pair.

    Returns:
        A text, or for a pair `{"text": ..., "text_pair": ...}`, as the `pipeline` takes it.

    Example:
        >>> hf_agn.to_text("ticket-model", {"subject": "Refund", "body": "<p>Charged twice</p>"})
    """
    own = _columns_of(model)
    text = InputReader(own).text(as_record(record, own))
    return text if isinstance(text, str) else {TEXT: text[0], TEXT_PAIR: text[1]}
