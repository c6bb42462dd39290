"""Running a model over tokenized rows, for prediction, calibration and updates alike."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

import torch
from datasets import Dataset
from torch import Tensor

from hf_agn.data.stored_rows import Batch
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.outlier_score import OutlierScorer
from hf_agn.tokenization.batches import (
    ROWS_PER_READ,
    TOKENS_PER_FORWARD,
    model_inputs,
    token_columns,
)
from hf_agn.tokenization.lengths import group_by_length
from hf_agn.tokenization.stored_states import STATES

Field = Literal[
    "logits", "scores", "network", "evidence", "linear", "features", "text_signals", "outlier_score"
]


class ModelOutputs(NamedTuple):
    """What a model computes for some rows, in their order, on the CPU and in float32.

    A field that was not asked for has no rows. One that the model lacks is zeros.
    """

    logits: Tensor  # [rows, labels], calibrated
    scores: Tensor  # [rows, labels], the probabilities
    network: Tensor  # [rows, labels], the network's part of the logits, before calibration
    evidence: Tensor  # [rows, term kinds, labels], the counts' part
    linear: Tensor  # [rows, labels], the linear path's part
    features: Tensor  # [rows, hidden], the classifier's input
    text_signals: Tensor  # [rows, 2], the novelty and the distance that the outlier score uses
    outlier_score: Tensor  # [rows]


def _zeros(model: BaseClassifier, rows: int, fields: Collection[Field]) -> ModelOutputs:
    """Return zeroed tensors for a model's outputs: `rows` rows for each of `fields`, else none."""
    config = model.config
    labels = len(config.label_names)

    def zeros(field: Field, *shape: int) -> Tensor:
        """Return zeros of `[rows, *shape]` for a requested model output, else of no rows."""
        return torch.zeros(rows if field in fields else 0, *shape, dtype=torch.float32)

    return ModelOutputs(
        logits=zeros("logits", labels),
        scores=zeros("scores", labels),
        network=zeros("network", labels),
        evidence=zeros("evidence", len(config.term_kinds), labels),
        linear=zeros("linear", labels),
        features=zeros("features", config.hidden_size),
        text_signals=zeros("text_signals", 2),
        outlier_score=zeros("outlier_score"),
    )


def padded_batches(
    rows: Dataset | Batch, max_tokens: int, device: torch.device
) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
    """Yield batches of rows of similar length, as (row indices, padded model inputs).

    A batch has at most `max_tokens` tokens with its padding, unless one row is longer.
    """
    chunks: Iterable[Batch]
    if isinstance(rows, Dataset):
        columns = token_columns(rows) + [name for name in rows.column_names if name == STATES]
        chunks = rows.with_format(None).select_columns(columns).iter(ROWS_PER_READ)
    else:
        chunks = [rows]
    start = 0
    for chunk in chunks:
        lengths = list(map(len, chunk["input_ids"]))
        for group in group_by_length(lengths, max_tokens):
            yield [start + row for row in group], model_inputs(chunk, group, device)
        start += len(lengths)


def _run_batch(
    model: BaseClassifier,
    inputs: dict[str, Tensor],
    fields: Collection[Field],
    outlier_scorer: OutlierScorer | None,
) -> dict[Field, Tensor | None]:
    """Run the model on a padded batch, and return outputs such as logits and features by name.

    The costlier ones, such as the outlier score, are computed only if `fields` names them.
    """
    if set(fields) == {"features"}:
        return {"features": model.network_output(**inputs).features}
    reading = model.read_out(**inputs)
    found: dict[Field, Tensor | None] = {
        "logits": reading.logits,
        "network": reading.parts.network,
        "evidence": reading.parts.evidence,
        "linear": reading.parts.linear,
        "features": reading.features,
    }
    if "scores" in fields:
        found["scores"] = model.config.kind.scores(reading.logits.float())
    if outlier_scorer is not None:
        tokens = inputs["input_ids"], inputs["attention_mask"]
        if "text_signals" in fields:
            found["text_signals"] = outlier_scorer.text_signals(reading.features, *tokens)
        if "outlier_score" in fields and model.config.strangeness_weights:
            found["outlier_score"] = outlier_scorer(reading, *tokens)
    return found


@torch.no_grad()
def run_model(
    model: BaseClassifier,
    rows: Dataset | Batch,
    fields: Collection[Field],
    *,
    max_tokens: int = TOKENS_PER_FORWARD,
    outlier_scorer: OutlierScorer | None = None,
) -> ModelOutputs:
    """Run a model over tokenized rows, in batches of similar length. It is left in eval mode.

    Args:
        model: A classifier, on any device.
        rows: A tokenized dataset, which is read a part at a time, or a tokenizer's unpadded output.
        fields: The outputs to keep. The others take no memory.
        max_tokens: The size of a padded batch. It changes the outputs by rounding only.
        outlier_scorer: The model's own, from a caller that keeps it: it is slow to build.
    """
    if model.training:
        model.eval()
    if outlier_scorer is None and ("text_signals" in fields or "outlier_score" in fields):
        outlier_scorer = OutlierScorer(model)
    count = len(rows) if isinstance(rows, Dataset) else len(rows["input_ids"])
    outputs = _zeros(model, count, fields)
    for numbers, inputs in padded_batches(rows, max_tokens, model.device):
        found = _run_batch(model, inputs, fields, outlier_scorer)
        for field in fields:
            if (values := found.get(field)) is not None:
                getattr(outputs, field)[numbers] = values.float().cpu()
    return outputs
