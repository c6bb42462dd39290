"""Measure how often a threshold is refused and its promise broken, and write results/thresholds.md.

A population of rows stands for all texts. Each draw takes some of them, with replacement, and
chooses a threshold as `threshold` does. The peer is fixed-sequence testing from four starts.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from public_sets import RESULTS, read
from scipy.stats import binom
from trained_models import argument_parser, trained

import hf_agn
from hf_agn.evaluation.bounds import ALPHA, lowest_safe_confidence, rows_needed
from hf_agn.routing.threshold import DEFAULT_MIN_FAMILIARITY
from hf_agn.utils.escaping import markdown_table

DRAWS = 1000
NEW_ROWS = 1000
MADE_UP_ROWS = 100_000
MOST_STARTS = 4
# An accuracy, and the number of rows that are to show it.
REAL_CASES = [(0.95, 100), (0.95, 300), (0.97, 300), (0.97, 1000), (0.99, 1000)]
MADE_UP_CASES = [(0.95, 300)]
# The chance of a mistake at each place, from 0 for the surest row to 1 for the least sure.
ERROR_CURVES = {
    "1.6% wrong, and a quarter of the least sure 30%": lambda at: np.where(at < 0.7, 0.016, 0.25),
    "1% wrong, rising to 51%": lambda at: 0.01 + 0.5 * at**5,
    "2% wrong everywhere": lambda at: np.full(len(at), 0.02),
    "3% wrong, rising to 9%": lambda at: 0.03 + 0.06 * at,
    "5.1% wrong everywhere": lambda at: np.full(len(at), 0.051),
    "15.3% wrong in the first of every three tenths": lambda at: 0.153 * (at % 0.3 < 0.1),
}

Chooser = Callable[[np.ndarray, np.ndarray, float], float | None]


class Population(NamedTuple):
    """Rows from the surest down. Unfamiliar ones are never answered."""

    confidence: np.ndarray
    chance_right: np.ndarray
    is_familiar: np.ndarray

    def draw(self, rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        drawn = random.integers(len(self.confidence), size=rows)
        drawn = drawn[self.is_familiar[drawn]]
        return self.confidence[drawn], random.random(len(drawn)) < self.chance_right[drawn]


def made_up(curve: Callable[[np.ndarray], np.ndarray]) -> Population:
    places = np.arange(MADE_UP_ROWS) / MADE_UP_ROWS
    return Population(1 - places, 1 - curve(places), np.ones(MADE_UP_ROWS, bool))


def answered_by(model: Path, data: Path) -> Population:
    predictor, test = hf_agn.load(model), read(data, "test")
    answers = predictor.answers(test.texts)
    correct = np.array(predictor.task.labels)[answers.scores.argmax(1)] == np.array(test.labels)
    order = np.argsort(-answers.confidence)
    is_familiar = answers.familiarity >= DEFAULT_MIN_FAMILIARITY
    return Population(answers.confidence[order], correct[order], is_familiar[order])


def fixed_sequence(confidence: np.ndarray, correct: np.ndarray, accuracy: float) -> float | None:
    """Test ever lower thresholds until one fails, and take up again at up to four places.

    They share the level, and an unbroken run carries its share along (Wiens, 2003).
    """
    starts = [len(confidence)]
    while len(starts) < MOST_STARTS:
        if starts[0] // 2 < rows_needed(1 - accuracy, ALPHA / (len(starts) + 1)):
            break
        starts.insert(0, starts[0] // 2)
    order = np.argsort(-confidence, kind="stable")
    ranked = confidence[order]
    p_values = binom.cdf((~correct[order]).cumsum(), np.arange(1, len(order) + 1), 1 - accuracy)
    threshold = None
    level = 0.0
    for rows in range(starts[0], len(order) + 1):
        level += ALPHA / len(starts) * (rows in starts)
        if rows < len(order) and ranked[rows] == ranked[rows - 1]:
            continue  # No threshold parts these two rows.
        if level and p_values[rows - 1] <= level:
            threshold = float(ranked[rows - 1])
        else:
            level = 0.0
    return threshold


def outcomes(population: Population, choose: Chooser, accuracy: float, rows: int) -> np.ndarray:
    """Return the shares refused, untrue, failed on new rows, and answered."""
    found = []
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        cut = choose(*population.draw(rows, random), accuracy)
        if cut is None:
            found.append([1, 0, 0, 0])
            continue
        kept = population.is_familiar & (population.confidence >= cut)
        confidence, correct = population.draw(NEW_ROWS, random)
        is_untrue = population.chance_right[kept].mean() < accuracy
        found.append([0, is_untrue, correct[confidence >= cut].mean() < accuracy, kept.mean()])
    return np.mean(found, axis=0)


def in_hindsight(population: Population, accuracy: float) -> float:
    """The largest share of the rows that any confidence answers at that accuracy."""
    rows = np.arange(1, len(population.confidence) + 1)
    return rows[population.chance_right.cumsum() / rows >= accuracy].max(initial=0) / len(rows)


def table(populations: dict[str, Population], cases: list[tuple[float, int]]) -> str:
    lines = []
    for name, population in populations.items():
        for accuracy, rows in cases:
            ours = outcomes(population, lowest_safe_confidence, accuracy, rows)
            peers = outcomes(population, fixed_sequence, accuracy, rows)
            cells = [f"{a:.1%} ({b:.1%})" for a, b in zip(ours, peers, strict=True)]
            best = in_hindsight(population, accuracy)
            lines.append([name, f"{accuracy:.0%}", f"{rows:,}", *cells, f"{best:.1%}"])
            print(*lines[-1], sep="  ", flush=True)
    figures = ["refused", "untrue", f"failed on {NEW_ROWS:,} new rows", "answered", "in hindsight"]
    return markdown_table(["model", "accuracy", "rows", *figures], lines)


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    data = arguments.data / "banking77"
    real = {
        recipe: answered_by(trained(arguments.models, data, recipe, "most"), data)
        for recipe in ("default", "fast")
    }
    sections = [
        "# Thresholds",
        f"The first three figures are shares of {DRAWS:,} draws: those that made no promise, those "
        "whose promise was untrue of the whole population, and those where it failed on another "
        "draw. `answered` counts a refusal as 0. In brackets is fixed-sequence testing from four "
        "starts, on the same draws. The last column is the most that any confidence answers at "
        "that accuracy.",
        "## The test rows of banking77",
        table(real, REAL_CASES),
        "## Made-up models",
        "No promise is true of the last two, which try the guarantee at its limit.",
        table({name: made_up(curve) for name, curve in ERROR_CURVES.items()}, MADE_UP_CASES),
    ]
    (RESULTS / "thresholds.md").write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
