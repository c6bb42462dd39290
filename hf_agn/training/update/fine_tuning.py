"""An update that trains the network, on the new rows and on rehearsal rows."""

import math
from dataclasses import replace

import numpy as np
from datasets import Dataset, concatenate_datasets
from transformers import set_seed

from hf_agn.statistics.map_step import attach_statistics
from hf_agn.tokenization.batches import as_multi_hot, labels_of, token_columns
from hf_agn.tokenization.encoding import with_targets
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.fit import Trained
from hf_agn.training.prepare import TrainingData, prepare, tokenize_corpus
from hf_agn.training.run import Run
from hf_agn.training.setup.backbone import Backbone
from hf_agn.training.setup.frozen_layers import freeze_lower_layers, with_lower_states
from hf_agn.training.update.job import UpdateJob
from hf_agn.training.update.new_labels import set_new_biases
from hf_agn.training.update.rehearsal import Rehearsal, make_rehearsal
from hf_agn.utils.progress import without_library_bars

# As many rehearsal rows as new ones, but at least this many, and never more than the old rows were.
# Both were set by hand.
FEWEST_REHEARSED = 2000
FEWEST_REHEARSED_FOR_A_LABEL = 30


def _with_rehearsal(data: TrainingData, rehearsal: Rehearsal) -> TrainingData:
    """Return the training data with the rehearsal rows added.

    The network trains on the source's scores for them, as soft targets. What is fitted apart from
    the network, such as the label means, gets their hard labels.
    """
    config = data.model.config
    labelled = Dataset.from_dict(rehearsal.rows[:], data.labelled.features)
    tokens = rehearsal.rows.select_columns(token_columns(rehearsal.rows))[:]
    rehearsed = with_targets(tokens, rehearsal.scores)
    rehearsed = attach_statistics(data.model, rehearsed, out_of_fold=False)
    targets = as_multi_hot(config, labels_of(data.labelled, config)).astype(int).tolist()
    taught = data.train.remove_columns("labels").add_column(
        "labels", targets, feature=rehearsed.features["labels"]
    )
    with without_library_bars():
        rehearsed = rehearsed.select_columns(taught.column_names).cast(taught.features)
    return replace(
        data,
        train=concatenate_datasets([taught, rehearsed]),
        labelled=concatenate_datasets([data.labelled, labelled]),
    )


def fine_tuned(run: Run, job: UpdateJob, recipe: Recipe) -> Trained:
    """Fine-tune a copy of the source on the new rows and on rehearsal rows, and return it.

    The validation rows are used only if they represent nearly all the old labels.
    """
    set_seed(recipe.loop.seed)
    corpus = job.corpus
    if not job.is_validated:
        corpus = replace(corpus, validation=corpus.validation.select([]))
    backbone = Backbone(job.starting_model().cpu(), job.source.tokenizer, is_trained=True)
    freeze_lower_layers(backbone.model, recipe)
    data = prepare(tokenize_corpus(corpus, backbone), backbone, recipe)
    count = max(len(corpus.train), FEWEST_REHEARSED, FEWEST_REHEARSED_FOR_A_LABEL * job.kept)
    file = run.workspace.scratch / "rehearsal.arrow"
    rehearsal = make_rehearsal(job, min(count, int(job.old_rows.sum())), recipe, file)
    if rehearsal is not None:
        data = _with_rehearsal(data, rehearsal)
    train, validation = with_lower_states(
        data.model, [data.train, data.validation], recipe, run.workspace.scratch
    )
    keeps_path = data.model.linear_path is not None and not job.new_names
    if keeps_path and len(data.labelled) < (job.old_rows.sum() or math.inf):
        # The old linear path was learnt from more than a new one could be.
        recipe = replace(recipe, statistics=replace(recipe.statistics, linear_path=False))
    trained = run.fit(replace(data, train=train, validation=validation), recipe)

    model = trained.model
    if not validation:
        model.calibration.load_state_dict(backbone.model.calibration.state_dict())
    elif job.new_names and model.config.kind.is_exclusive:
        set_new_biases(model, job, None, most_raised=0)
    if model.label_means is not None:
        rows = as_multi_hot(model.config, labels_of(data.labelled, model.config))
        learnt = rows[: len(corpus.train)].sum(0) + np.pad(job.old_rows, (0, len(job.new_names)))
        model.label_means.rows.copy_(model.label_means.rows.new_tensor(learnt))
    return trained
