"""The `drift` command: detecting, without labels, that new texts differ from validation rows."""

import logging
import math
from statistics import NormalDist

import numpy as np

from hf_agn.data.columns import ColumnRequest, choose_texts
from hf_agn.data.identity import text_identity
from hf_agn.data.sources import open_texts
from hf_agn.errors import InputError
from hf_agn.evaluation.reporting.distinctive_words import WordTally
from hf_agn.inference.chunks import full_chunks
from hf_agn.inference.language import unreadable_share
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import TEXTS_PER_CHUNK
from hf_agn.options import DriftOptions, verb
from hf_agn.results import DriftResult, ShareChange
from hf_agn.routing.new_terms import new_terms
from hf_agn.task import is_empty
from hf_agn.task.baseline import UNFAMILIAR, Baseline, surprise_of

logger = logging.getLogger(__name__)

# All the limits here are set by hand. benchmarks/weekly.py measures the alarms that they give.
MIN_ROWS = 30
# The chance of a false alarm from familiarity, and again from all the labels together.
ALPHA = 0.01
# With enough rows any difference is certain, so each sign must also be large enough to matter.
# Validation rows also helped to make the model, which is a little less sure of any others.
TOLERATED_SURPRISE = 0.05
TOLERATED_SHARE = 0.05
# A new word is a sign of drift if this share of the texts have it.
ALARMING_TERM_SHARE = 0.05
# In the tally of words: the familiar texts that get a label which an update added.
OF_ADDED_LABELS = "added"


def _is_less_familiar(familiarity: np.ndarray, usual: Baseline) -> bool:
    """Test whether the texts are significantly less familiar than the validation rows.

    It is a one-sided z-test on the mean of `-log(familiarity)`.
    """
    if len(familiarity) == 0:
        return False
    surprise = surprise_of(familiarity)
    variance = max(usual.surprise_variance, 1.0)  # It is 1 if familiarity is uniform.
    standard_error = math.sqrt(variance / len(surprise) + variance / usual.rows)
    excess = float(surprise.mean()) - usual.surprise - TOLERATED_SURPRISE
    return excess > NormalDist().inv_cdf(1 - ALPHA) * standard_error


def _changed_labels(answers: dict[str, int], rows: int, usual: Baseline) -> dict[str, ShareChange]:
    """Return the labels whose share of the predictions has changed significantly.

    Each gets a two-proportion z-test, with Bonferroni's correction.

    Args:
        answers: How many of the texts got each label.
        rows: The number of texts.
        usual: The same counts for the validation rows.
    """
    needed = NormalDist().inv_cdf(1 - ALPHA / 2 / len(answers))
    changed: dict[str, ShareChange] = {}
    for name in (name for name in answers if name in usual.answers and rows):
        before = usual.answers[name] / usual.rows
        now = answers[name] / rows
        pooled = (before * usual.rows + now * rows) / (usual.rows + rows)
        standard_error = math.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / usual.rows))
        if abs(now - before) > max(needed * standard_error, TOLERATED_SHARE):
            changed[name] = {"usual": before, "now": now}
    return changed


@verb(DriftOptions)
def drift(options: DriftOptions) -> DriftResult:
    """Tell whether unlabelled texts differ from a model's validation rows, and name the new words.

    Example:
        >>> hf_agn.drift("ticket-model", "inbox.csv")["new_terms"]
    """
    scorer = load_scorer(options.model, options.revision, device=options.device)
    task = scorer.task
    usual = scorer.task.baseline
    known = scorer.token_counts()
    if usual is None or not task.strangeness_quantiles:
        usual = None
        if not known.counts:
            raise InputError(
                "This model saved neither counts nor anything of its validation rows, so there is "
                "nothing to compare with. Train it again, or export the saved model again."
            )
        logger.warning(
            "This model saved nothing of its validation rows, so only words are compared."
        )
    request = ColumnRequest.from_options(options).for_task(task)
    table = open_texts(options.file, request)
    columns = choose_texts(table, request)
    texts = (columns.read(table, record) for record in table.records)

    words = WordTally(())
    tokens = 0
    foreign_share = 0.0
    # The validation rows say nothing of a label that was added since, so its texts stand apart.
    is_added = np.array([usual is not None and name not in usual.answers for name in task.labels])
    familiarities = [np.empty(0)]
    compared = [np.empty(0)]
    predicted = np.zeros(len(task.labels), int)
    for chunk in full_chunks((t for t in texts if not is_empty(t)), TEXTS_PER_CHUNK):
        if len(familiarities) == 1:  # The first chunk stands for the file.
            foreign_share = unreadable_share(scorer, chunk)
        answers = scorer.answer(chunk)
        has_added = answers.predicted[:, is_added].any(1)
        familiarities.append(answers.familiarity)
        compared.append(answers.familiarity[~has_added])
        predicted += answers.predicted[~has_added].sum(0)
        is_expected = has_added & (answers.familiarity >= UNFAMILIAR)
        for text, length, expected in zip(
            chunk, answers.lengths.tolist(), is_expected, strict=True
        ):
            tokens += length if words.room > 0 else 0
            names = [OF_ADDED_LABELS] if expected else []
            words.add(scorer.cleaner.clean(text), text_identity(text), names)
    familiarity = np.concatenate(familiarities)
    of_old_labels = np.concatenate(compared)
    rows = len(familiarity)
    if rows < MIN_ROWS:
        raise InputError(
            f"{table.name} has too few texts to judge by: {rows}. Give at least {MIN_ROWS}, and "
            "some hundreds to see a small change."
        )

    terms = new_terms(words, max(tokens, 1), known, words.by_label[OF_ADDED_LABELS])
    found: DriftResult = {
        "rows": rows,
        "drifted": False,
        "signs": [],
        "unfamiliar_share": None,
        "usual_unfamiliar_share": None,
        "foreign_share": foreign_share,
        "changed_labels": {},
        "new_terms": [term.word for term in terms],
        "new_term_rows": [round(term.rows * rows / words.rows) for term in terms],
    }
    if usual is not None:
        by_label = dict(zip(task.labels, predicted.tolist(), strict=True))
        found["unfamiliar_share"] = float((familiarity < UNFAMILIAR).mean())
        found["usual_unfamiliar_share"] = usual.unfamiliar / usual.rows
        found["changed_labels"] = _changed_labels(by_label, len(of_old_labels), usual)
        if _is_less_familiar(of_old_labels, usual):
            found["signs"].append("familiarity")
    if found["changed_labels"]:
        found["signs"].append("labels")
    if any(term.rows >= ALARMING_TERM_SHARE * words.rows for term in terms):
        found["signs"].append("terms")
    if foreign_share:
        found["signs"].append("language")
    found["drifted"] = bool(found["signs"])
    return found
