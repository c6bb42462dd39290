"""Copying a trained model under other labels: renamed, merged or more of them."""

import copy

import numpy as np
import torch
from torch import Tensor

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.count_table import CountTable
from hf_agn.models.label_means import LabelMeans
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.term_statistics import TermStatistics
from hf_agn.statistics.linear_path import TermWeights
from hf_agn.task import Task
from hf_agn.training.setup.frozen_layers import working_copy
from hf_agn.training.update.label_changes import LabelChanges

OUTPUT = "classifier.output"


def _mix_of_kept(model: BaseClassifier, changes: LabelChanges) -> np.ndarray:
    """Return `[kept, old]` weights that turn the old labels' logits into those after merging.

    A merged label should score a text as high as the old label that it came from did. For that, old
    labels with unlike classifier weights are added up, and those with like ones averaged.
    """
    mix = changes.combined(np.eye(len(changes.columns))).T
    weights = model.get_parameter(f"{OUTPUT}.weight").detach().cpu()
    directions = torch.nn.functional.normalize(weights - weights.mean(0)).numpy()
    for label in np.flatnonzero(mix.sum(1) > 1):
        parts = directions[mix[label] > 0]
        share = 1 / max((parts @ parts.T).sum(1).mean(), 1)
        mix[label] = share * mix[label] + (1 - share * len(parts)) / mix.shape[1]
    return mix


def _relabel_vnet(statistics: TermStatistics, old: BaseConfig, columns: Tensor) -> None:
    """Move the V-Net's input weights for each old label to the label's new index, in place.

    `columns` holds those indices, and `old` is the config before the change. Merged labels' weights
    are added up. New labels get zeros, so the V-Net ignores their counts.
    """
    layer = statistics.vnet.hidden
    labels = len(statistics.config.label_names)
    weight = layer.weight.unflatten(1, (-1, len(columns) + 1))
    by_label = weight[..., :-1]
    if old.count_scaling == "log_ratio" and old.kind.is_exclusive:
        by_label = by_label - by_label.mean(-1, keepdim=True)  # The ratios are centred anew.
    moved = weight.new_zeros(*weight.shape[:2], labels).index_add(-1, columns, by_label)
    layer.weight = torch.cat([moved, weight[..., -1:]], dim=-1).flatten(1)


def _relabel_table(statistics: TermStatistics, columns: Tensor) -> None:
    """Move each old label's counts to its new index in `columns`, adding up merged labels'."""
    config = statistics.config
    old = statistics.table
    entries = old.entries()
    # The column of all rows, where there is one, stays the last.
    places = torch.cat([columns.cpu(), torch.tensor([len(config.label_names)])])
    moved = entries._replace(labels=places[entries.labels])
    table = CountTable.from_entries([moved], config.count_columns, config.vocabulary_digest)
    table.texts_checked = old.texts_checked
    statistics.table = table.to(old.keys.device)
    config.num_entries = len(table.counts)


def _renamed_loans(config: BaseConfig, changes: LabelChanges) -> dict[str, dict[str, float]]:
    """Return the counts that added labels borrow from older ones, under the labels' new names.

    The result is `{borrowing label: {lending label: share of its counts}}`.
    """
    loans: dict[str, dict[str, float]] = {}
    for borrower, parts in (config.borrowed_counts or {}).items():
        own = loans.setdefault(changes.renamed.get(borrower, borrower), {})
        for lender, part in parts.items():
            own[changes.renamed.get(lender, lender)] = part
    return loans


def _relabelled_means(old: LabelMeans, changes: LabelChanges, labels: int) -> LabelMeans:
    """Return the label means after a change of labels: merged ones averaged, and new ones zero.

    `labels` is the number of labels after the change.
    """
    found = LabelMeans(labels, old.means.shape[1])
    kept = len(changes.kept)
    rows = old.rows.cpu().numpy()
    weights = rows.clip(min=1)
    sums = changes.combined(old.means.cpu().float().numpy().T * weights)
    found.rows[:kept] = torch.from_numpy(changes.combined(rows))
    found.means[:kept] = torch.from_numpy((sums / changes.combined(weights)).T)
    found.covariance.copy_(old.covariance)
    return found


@torch.no_grad()
def relabelled(
    source: BaseClassifier, changes: LabelChanges, task: Task, likenesses: np.ndarray
) -> BaseClassifier:
    """Return a copy of a model with its labels renamed, merged and added to.

    Args:
        source: The trained model.
        changes: The renames and merges.
        task: The copy's task, with the kept labels first and then any new ones.
        likenesses: `[new, old]`. A new label's logit starts as this mix of the old ones.
    """
    model = working_copy(source)
    old = copy.deepcopy(source.config)
    names = task.labels
    config = model.config
    added = len(likenesses)
    config.id2label = dict(enumerate(names))
    config.label2id = {name: index for index, name in enumerate(names)}
    config.update({**task.stored(), "thresholds": list(task.thresholds) or None})
    if old.label_weights is not None:
        kept = changes.combined(np.array(old.label_weights)) / np.bincount(changes.columns)
        config.label_weights = [*kept.tolist(), *[1.0] * added]
    columns = torch.from_numpy(changes.columns).to(model.device)
    if model.term_statistics is not None:
        _relabel_table(model.term_statistics, columns)
        config.borrowed_counts = _renamed_loans(old, changes) or None
    if not (added or changes.merges):
        return model

    mix = np.concatenate([_mix_of_kept(source, changes), likenesses]).astype(np.float32)
    output = model.get_submodule(OUTPUT)
    for name, values in list(output.named_parameters()):
        setattr(output, name, torch.nn.Parameter(values.new_tensor(mix) @ values))
    output.out_features = len(names)  # type: ignore[assignment]
    if model.linear_path is not None:
        path = TermWeights.of(model.linear_path)
        model.set_linear_path(
            path._replace(weights=path.weights @ mix.T, bias=mix @ path.bias).as_path()
        )
    if model.term_statistics is not None:
        _relabel_vnet(model.term_statistics, old, columns)
    if model.label_means is not None:
        model.set_label_means(_relabelled_means(model.label_means, changes, len(names)))
    return model
