"""The metrics. Each module here has a function `measure`, whose keys join every set of metrics."""

import importlib
import pkgutil

from hf_agn.evaluation.predictions import Predictions
from hf_agn.results import Metrics


def compute_metrics(predictions: Predictions) -> Metrics:
    """Return all the metrics in one dictionary: accuracy, F1, calibration, coverage and so on.

    It merges what the function `measure` of each module in this package returns.
    """
    metrics: Metrics = {}
    for module in pkgutil.iter_modules(__path__):
        metrics.update(importlib.import_module(f"{__name__}.{module.name}").measure(predictions))
    return metrics
