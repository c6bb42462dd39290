"""Explaining an answer by occlusion: take each word out of the text, and ask the model again."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from tokenizers import Regex, pre_tokenizers

from hf_agn.data.labels import LabelSet
from hf_agn.data.scripts import UNSPACED, WORD_LETTER
from hf_agn.errors import InputError, listing
from hf_agn.explaining.estimates import find_clues
from hf_agn.inference.predictor import Scorer
from hf_agn.results import Explanation, Word
from hf_agn.task import Task, Text, cells_of, from_halves, halves, with_cells, without_cells
from hf_agn.task.features import CELL_TOKEN, line_of_cells

WORD = rf"{WORD_LETTER}+(?:['\u2019]{WORD_LETTER}+)*|[{UNSPACED}]\p{{M}}*|\S[\p{{M}}\u200d]*"
SPLITTER = pre_tokenizers.Split(Regex(WORD), "removed", invert=True)
# These limits bound the time and the memory of an explanation. All were set by hand.
# A text with more words is tried in this many runs first, and then word by word where it matters.
MAX_TRIALS = 96
MAX_CHARACTERS = 100_000  # No word past this is explained.
SHORT_TEXT = 2000  # A text of up to this many characters is always tried whole.
CHARACTERS_PER_CALL = 100_000
MOST_WORDS_ALL_TRIED = 40  # by an encoder

Trial = Callable[[Sequence[np.ndarray]], np.ndarray]  # from runs of words to their effects


def find_words(text: Text) -> list[Word]:
    """Return a text's words and symbols, each with its start and end in characters.

    In a pair of texts, each also has `part`: 0 if it is in the first text, and 1 in the second.
    """
    words: list[Word] = []
    for part, half in enumerate(halves(text)):
        for _, (start, end) in SPLITTER.pre_tokenize_str(half[:MAX_CHARACTERS]):
            word: Word = {"word": half[start:end], "start": start, "end": end}
            if not isinstance(text, str):
                word["part"] = part
            words.append(word)
    return words


def remove_words(text: Text, words: Sequence[Word]) -> Text:
    """Return the text with `words` cut out. They must be consecutive words of it."""
    parts = list(halves(text))
    for part, half in enumerate(parts):
        if inside := [word for word in words if word.get("part", 0) == part]:
            before = half[: inside[0]["start"]].rstrip()
            after = half[inside[-1]["end"] :]
            is_spaced = not before or not after or after[0].isspace()
            parts[part] = (before + ("" if is_spaced else " ") + after).strip()
    return from_halves(parts)


def _by_runs(drops_without: Trial, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how far a label's log odds fall without each of `count` words, and which were tried.

    In a long text, whole runs of words are removed, and a run's words share its fall. Only the runs
    with the largest effect are then tried word by word.
    """
    runs = np.array_split(np.arange(count), min(count, MAX_TRIALS))
    sizes = np.array(list(map(len, runs)))
    by_run = drops_without(runs)
    found = np.repeat(by_run / sizes, sizes)
    is_tried = np.repeat(sizes == 1, sizes)
    by_effect = [runs[run] for run in np.argsort(-abs(by_run), kind="stable") if sizes[run] > 1]
    if refined := by_effect[: MAX_TRIALS // sizes.max()]:
        rows = np.concatenate(refined)
        found[rows] = drops_without(list(rows[:, None]))
        is_tried[rows] = True
    return found, np.flatnonzero(is_tried)


def _add_contributions(
    scorer: Scorer, cells: str, text: Text, words: list[Word], label: int, scores: np.ndarray
) -> None:
    """Give each word its `contribution`: how far a label's log odds fall when it is removed.

    An encoder is slow, so of a long text it tries only the likeliest words. A word that was not
    tried by itself gets an estimate, and `is_estimate`.

    Args:
        scorer: The model.
        cells: The line of feature columns' tokens that stays before the text, or "".
        text: The cleaned text.
        words: Its words, with their positions.
        label: The id of the label to explain.
        scores: The scores with no word removed, `[1, labels]`.
    """
    log_odds = scorer.task.kind.log_odds

    def drops_without(runs: Sequence[np.ndarray]) -> np.ndarray:
        """Return the fall in the label's log odds when each span of words is removed.

        Each of `runs` has the indices of some consecutive words.
        """
        step = max(CHARACTERS_PER_CALL // sum(map(len, halves(text))), 1)
        trials = (with_cells(cells, remove_words(text, words[r[0] : r[-1] + 1])) for r in runs)
        parts = []
        while chunk := list(itertools.islice(trials, step)):
            parts.append(scorer.answer(chunk).scores)
        return np.asarray(log_odds(scores, label) - log_odds(np.concatenate(parts), label))

    tokens = scorer.token_logits(text) if len(words) > MOST_WORDS_ALL_TRIED else None
    if tokens is None:
        found, tried = _by_runs(drops_without, len(words))
    else:
        clues = find_clues(scorer, tokens, words, label, scores[0])
        tried = clues.worth_trying()
        found = clues.estimates(tried, drops_without(list(tried[:, None])))
    is_tried = np.isin(np.arange(len(words)), tried)
    for word, contribution, was_tried in zip(words, found.tolist(), is_tried, strict=True):
        word["contribution"] = contribution
        if not was_tried:
            word["is_estimate"] = True


def _explain_cells(
    scorer: Scorer, cells: str, text: Text, label: int, full_log_odds: float
) -> list[Word]:
    """Return each feature column's token, with how far a label's log odds fall without it.

    `cells` is the line of those tokens before `text`, and `full_log_odds` the log odds with all.
    """
    names = {feature.key: feature.name for feature in scorer.task.columns.features}
    tokens = list(CELL_TOKEN.finditer(cells))
    trials = [
        with_cells(line_of_cells(other[0] for other in tokens if other is not token), text)
        for token in tokens
    ]
    falls = full_log_odds - scorer.task.kind.log_odds(scorer.answer(trials).scores, label)
    words = []
    for token, fall in zip(tokens, falls.tolist(), strict=True):
        start, end = token.span()
        word = Word(word=token[0], start=start, end=end, contribution=fall, column=names[token[1]])
        if not isinstance(text, str):
            word["part"] = 0
        words.append(word)
    return words


def _truncate(text: Text, characters: int) -> Text:
    """Cut a text, or each of a pair, to at most this many characters, at a space if one is near."""
    parts = []
    for half in halves(text):
        space = half.rfind(" ", characters // 2, characters + 1) if len(half) > characters else -1
        parts.append(half[: characters if space < 0 else space])
    return from_halves(parts)


def _part_that_matters(scorer: Scorer, cells: str, text: Text, scores: np.ndarray) -> Text:
    """Shorten a long text to a prefix for which the model gives the same `scores` as for all.

    It has a margin, since later words move into the model's window when one is removed. `cells` is
    the line of feature columns' tokens that stands before the text.
    """
    characters = SHORT_TEXT
    while characters < max(map(len, halves(text))):
        start = with_cells(cells, _truncate(text, characters))
        if np.array_equal(scorer.answer([start]).scores, scores):
            break
        characters *= 2
    return _truncate(text, characters * 5 // 4)  # The margin of a quarter was set by hand.


def _label_id(task: Task, label: str) -> int:
    """Return the id of the label that a user named, or raise an `InputError`."""
    name = LabelSet(task.labels).name_of(str(label))
    if name not in task.labels:
        raise InputError(
            f'The model has no label "{label}". Its labels are: {listing(task.labels)}.'
        )
    return task.labels.index(name)


def explain_by_occlusion(scorer: Scorer, text: Text, label: str | None) -> Explanation:
    """Return each word's and cell's contribution to `label`, or else to the likeliest label."""
    task = scorer.task
    answers = scorer.answer([text])
    cells = cells_of(text) if task.columns.features else ""
    start = without_cells(text) if cells else text
    if scorer.cleaner:
        start = from_halves([half[:MAX_CHARACTERS] for half in halves(start)])
    chosen = int(answers.scores[0].argmax()) if label is None else _label_id(task, label)
    read = _part_that_matters(scorer, cells, scorer.cleaner.clean(start), answers.scores)
    words = find_words(read)
    full_log_odds = float(task.kind.log_odds(answers.scores, chosen)[0])
    if words:
        _add_contributions(scorer, cells, read, words, chosen, answers.scores)
    # What cleaning removes has no words here, and the others get their places in the original.
    positions = list(map(scorer.cleaner.kept_positions, halves(start)))
    for word in words:
        part = word.get("part", 0)
        word["start"] = positions[part][word["start"]] + (0 if part else len(cells))
        word["end"] = word["start"] + len(word["word"])
    if cells:
        words = _explain_cells(scorer, cells, read, chosen, full_log_odds) + words
    score = float(answers.scores[0, chosen])
    explanation = Explanation(
        text=halves(text)[0],
        label=task.labels[chosen],
        score=score,
        tokens=int(answers.lengths[0]),
        words=words,
    )
    if chosen != (likeliest := int(answers.scores[0].argmax())):
        top_score = float(answers.scores[0, likeliest])
        explanation["answer"] = {"label": task.labels[likeliest], "score": top_score}
    if not isinstance(text, str):
        explanation["text_pair"] = text[1]
    if "labels" in task.kind.answer_keys:
        explanation["labels"] = task.predictions(answers)[0]["labels"]
    return explanation


def texts_in(explanation: Explanation) -> list[str]:
    """Return the explained text in a list, or the two of a pair."""
    second = explanation.get("text_pair")
    return [explanation["text"]] if second is None else [explanation["text"], second]
