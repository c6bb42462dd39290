"""An update that trains the network, on the new rows and on made-up old ones."""

import math
from dataclasses import replace

import numpy as np
from datasets import Dataset, concatenate_datasets
from transformers import set_seed

from hf_agn.statistics.map_step import attach_statistics
from hf_agn.tokenization.batches import as_multi_hot, labels_of, token_columns
from hf_agn.tokenization.encoding import with_targets
from hf_agn.training.backbone import Backbone
from hf_agn.training.fit import Trained
from hf_agn.training.frozen_layers import freeze_lower_layers, with_lower_states
from hf_agn.training.prepare import TrainingData, prepare, tokenize_corpus
from hf_agn.training.recipe import Recipe
from hf_agn.training.run import Run
from hf_agn.training.update.job import UpdateJob
from hf_agn.training.update.made_up_rows import RowMaker
from hf_agn.training.update.rivalry import level_labels, real_rows
from hf_agn.training.update.stand_ins import StandIns, make_stand_ins

# As many made-up rows as new ones, but at least this many, and never more than the old rows were.
FEWEST_REHEARSED, FEWEST_REHEARSED_FOR_A_LABEL = 2000, 30


def _rehearsal(run: Run, job: UpdateJob, recipe: Recipe) -> StandIns | None:
    source = job.pruned_source
    if source.model.term_statistics is None:
        return None
    fewest = max(FEWEST_REHEARSED, FEWEST_REHEARSED_FOR_A_LABEL * job.kept)
    count = min(max(len(job.corpus.train), fewest), int(job.old_rows.sum()))
    maker = RowMaker(source.model, source.tokenizer)
    file = run.workspace.scratch / "rehearsal.arrow"
    return make_stand_ins(source, maker, job.changes, count, recipe, file)


def _with_rehearsal(data: TrainingData, stand_ins: StandIns) -> TrainingData:
    """The network learns the source's scores for the made-up rows, and the rest their labels."""
    config, rows = data.model.config, stand_ins.rows
    new_labels = (0, 0), (0, len(config.label_names) - stand_ins.truth.shape[1])
    labels = stand_ins.labels_for(config)
    labelled = Dataset.from_dict(rows[:] | {"labels": labels.tolist()}, data.labelled.features)

    tokens = rows.select_columns(token_columns(rows))[:]
    rehearsed = with_targets(tokens, np.pad(stand_ins.scores, new_labels))
    rehearsed = attach_statistics(data.model, rehearsed, out_of_fold=False)
    targets = as_multi_hot(config, labels_of(data.labelled, config)).astype(int).tolist()
    taught = data.train.remove_columns("labels").add_column(
        "labels", targets, feature=rehearsed.features["labels"]
    )
    rehearsed = rehearsed.select_columns(taught.column_names).cast(taught.features)
    return replace(
        data,
        train=concatenate_datasets([taught, rehearsed]),
        labelled=concatenate_datasets([data.labelled, labelled]),
    )


def fine_tuned(run: Run, job: UpdateJob, recipe: Recipe) -> Trained:
    """Only validation rows that speak for the old labels may choose the epoch and calibrate."""
    set_seed(recipe.loop.seed)
    corpus = job.corpus
    if not job.is_validated:
        corpus = replace(corpus, validation=corpus.validation.select([]))
    backbone = Backbone(job.starting_model().cpu(), job.source.tokenizer, is_trained=True)
    freeze_lower_layers(backbone.model, recipe)
    data = prepare(tokenize_corpus(corpus, backbone), backbone, recipe)
    if (stand_ins := _rehearsal(run, job, recipe)) is not None:
        data = _with_rehearsal(data, stand_ins)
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
    elif job.new_names and not model.config.multi_label:
        level_labels(model, real_rows(model, validation, job.kept), job.is_new, most_raised=0)
    if model.label_means is not None:
        rows = as_multi_hot(model.config, labels_of(data.labelled, model.config))
        learnt = rows[: len(corpus.train)].sum(0) + np.pad(job.old_rows, (0, len(job.new_names)))
        model.label_means.rows.copy_(model.label_means.rows.new_tensor(learnt))
    return trained
