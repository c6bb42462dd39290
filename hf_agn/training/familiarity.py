"""Fitting the outlier score's weights, and the quantiles that turn it into a familiarity."""

import numpy as np
from torch import Tensor

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.outlier_score import Signals, weighted

# Each signal's weight for one standard deviation of it among the validation rows, and a floor for
# that deviation. A user has no outliers to fit the weights on, so they were chosen once, on labels
# left out of banking77 and trec and on texts of hwu64 and cr (docs/methods/routing.md).
WEIGHTS_AND_SPREADS = {
    "margin": (1.0, 0.5),
    "lead": (0.2, 0.5),
    "linear": (0.35, 0.1),
    "novelty": (0.2, 0.02),
    "distance": (0.15, 0.05),
}
# From this many deviations above the mean, the distance gains this further weight.
FAR_FROM = 2.0
FAR_WEIGHT = 1.0
# A student's export is one table of terms, which has no features and no linear path of its own.
NOT_IN_A_TABLE = ("linear", "distance", "far")
# Steps of half a percent. A convention, not tuned.
MOST_QUANTILES = 201


def _spread(signals: Signals, name: str) -> float:
    """Return the standard deviation across texts of one input of the outlier score.

    `name` picks the input, such as `margin`. Each has a fixed minimum for the result.
    """
    values: Tensor = getattr(signals, name)
    return max(float(values.std(correction=0)), WEIGHTS_AND_SPREADS[name][1])


def fit_familiarity(config: BaseConfig, signals: Signals) -> None:
    """Fit the outlier score's weights, and the quantiles that rank it, and store them in a config.

    Args:
        config: The model's config.
        signals: The score's inputs, such as the margin, for in-scope texts that the model was not
            trained on.
    """
    weights = {
        name: weight / _spread(signals, name) for name, (weight, _) in WEIGHTS_AND_SPREADS.items()
    }
    weights["far"] = FAR_WEIGHT / _spread(signals, "distance")
    weights["far_from"] = float(signals.distance.mean()) + FAR_FROM * _spread(signals, "distance")
    weights |= {name: 0.0 for name, values in signals._asdict().items() if not values.any()}
    if config.network == "cbow":
        weights |= dict.fromkeys(NOT_IN_A_TABLE, 0.0)
    values = weighted(signals, weights).numpy()
    # With a place beyond each end, a new text is as likely to fall into any of the gaps.
    reach = max(values.std(), 1.0)
    places = np.append(values, [values.min() - reach, values.max() + reach])
    steps = np.linspace(0, 1, min(len(places), MOST_QUANTILES))
    config.strangeness_weights = weights
    config.strangeness_quantiles = np.quantile(places, steps).round(5).tolist()


def carry_familiarity(config: BaseConfig, before: np.ndarray, after: np.ndarray) -> None:
    """Shift a config's quantiles of the outlier score, so that familiarity suits a changed model.

    It is for a model that has no validation rows to refit them on. Both models score the same
    texts, and each quantile moves as far as the score of the same rank did.

    Args:
        config: The changed model's config.
        before: The texts' outlier scores from the model that the quantiles belong to.
        after: Their outlier scores from the changed model.
    """
    if config.strangeness_quantiles:
        quantiles = np.array(config.strangeness_quantiles)
        moves = np.interp(quantiles, np.sort(before), np.sort(after) - np.sort(before))
        config.strangeness_quantiles = np.sort(quantiles + moves).round(5).tolist()
