"""Giving a trained model more labels."""

import copy
from collections.abc import Sequence

import torch

from hf_agn.models.count_table import CountTable
from hf_agn.models.modeling_base import BaseClassifier

OUTPUT = "classifier.output."


def with_labels(model: BaseClassifier, names: Sequence[str]) -> BaseClassifier:
    """A copy in which the old labels come first and keep their weights and counts.

    Its V-Net, whose input has an entry for each label, is left to be fitted.
    """
    old, config = model.config, copy.deepcopy(model.config)
    known, added = len(old.label_names), len(names) - len(old.label_names)
    config.id2label = dict(enumerate(names))
    config.label2id = {name: index for index, name in enumerate(names)}
    config.label_weights = None if old.label_weights is None else old.label_weights + [1.0] * added
    config.thresholds, config.num_weighted_terms = None, 0
    wider = type(model)(config)
    weights = wider.state_dict()
    for name, tensor in model.state_dict().items():
        if name.startswith(OUTPUT):  # A new label starts as the average of the old ones.
            weights[name] = torch.cat([tensor, tensor.mean(0).expand(added, *tensor.shape[1:])])
        elif name in weights and weights[name].shape == tensor.shape:
            weights[name] = tensor
    wider.load_state_dict(weights)
    if model.term_statistics is not None and wider.term_statistics is not None:
        entries = model.term_statistics.table.entries()
        # The column of all rows, where there is one, stays the last.
        moved = entries._replace(labels=entries.labels + added * (entries.labels == known))
        table = CountTable.from_entries([moved], config.count_columns, config.vocabulary_digest)
        table.texts_checked = not old.has_rare_terms
        wider.term_statistics.set_table(table)
    return wider
