"""Made-up rows with the source's scores for them, ready for any copy of the model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from datasets import Dataset

from hf_agn.data.identity import text_identity
from hf_agn.data.stored_rows import store_rows, with_groups
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.tokenization.batches import as_multi_hot, labels_of
from hf_agn.tokenization.encoding import tokenize_rows
from hf_agn.training.frozen_layers import with_lower_states
from hf_agn.training.recipe import Recipe
from hf_agn.training.update.label_changes import LabelChanges, Renamed
from hf_agn.training.update.made_up_rows import RowMaker
from hf_agn.training.update.readout import scores_of

# The weights that tokens pass through, times those tokens: about a second of one core's time.
USUAL_WORK = 5e10
# A change of labels is decided on the stand-ins, and not just checked.
WORK_FOR_LABELS = 3e11
# Below this many weights, the time goes on other things.
FEWEST_WEIGHTS = 2.5e6
FEWEST_ROWS, MOST_ROWS = 100, 4000


class StandIns(NamedTuple):
    rows: Dataset  # tokenized, with the source's label ids
    scores: np.ndarray  # [rows, kept labels], the source's
    predicted: np.ndarray  # [rows, kept labels], the source's answers
    truth: np.ndarray  # [rows, kept labels]

    def labels_for(self, config: BaseConfig) -> np.ndarray:
        """The truth as the `labels` column of the updated model's rows."""
        new_labels = len(config.label_names) - self.truth.shape[1]
        truth = np.pad(self.truth, ((0, 0), (0, new_labels))).astype(int)
        return truth if config.multi_label else truth.argmax(1)


def make_stand_ins(
    source: TorchScorer,
    maker: RowMaker,
    changes: LabelChanges,
    count: int,
    recipe: Recipe,
    file: Path,
) -> StandIns | None:
    """`None` if the model has counted nothing. The rows are stored in `file`, and seeded by it."""
    config, task = source.model.config, source.task
    made_up = maker.rows_like_the_old(count, recipe.loop.seed + text_identity(file.name))
    if not made_up:
        return None
    identities = [text_identity(text) for text, _ in made_up]
    stored = store_rows(made_up, file, task.has_pairs, task.multi_label)
    rows = tokenize_rows(with_groups(stored, identities, identities), source.tokenizer, config)
    [rows] = with_lower_states(source.model, [rows], recipe, file.parent)
    renamed = Renamed(source, changes)
    scores = renamed.combined(scores_of(source.model, rows))
    predicted = renamed.task.answers(scores, np.zeros(len(rows))).predicted
    if task.multi_label:  # A row made from one label's terms has other labels' too.
        return StandIns(rows, scores, predicted, predicted)
    truth = changes.combined(as_multi_hot(config, labels_of(rows, config)), np.logical_or)
    return StandIns(rows, scores, predicted, truth)


def stand_ins_for_checking(
    source: TorchScorer, changes: LabelChanges, work: float, recipe: Recipe, file: Path
) -> StandIns | None:
    """As many as that much work allows. `None` for a model without counts."""
    if source.model.term_statistics is None:
        return None
    maker = RowMaker(source.model, source.tokenizer)
    tokens = work / max(source.model.num_parameters(exclude_embeddings=True), FEWEST_WEIGHTS)
    count = int(np.clip(tokens / max(maker.mean_length, 1), FEWEST_ROWS, MOST_ROWS))
    return make_stand_ins(source, maker, changes, count, recipe, file)
