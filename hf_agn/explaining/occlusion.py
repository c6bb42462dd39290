"""Explaining an answer by taking each word out of the text, and asking the model again."""

import itertools
from collections.abc import Sequence

import numpy as np
from tokenizers import Regex, pre_tokenizers

from hf_agn.data.labels import LabelSet
from hf_agn.data.scripts import UNSPACED, WORD_LETTER
from hf_agn.errors import InputError, listing
from hf_agn.inference.predictor import Scorer
from hf_agn.results import Explanation, Word
from hf_agn.task import Task, Text, from_halves, halves

WORD = rf"{WORD_LETTER}+(?:['\u2019]{WORD_LETTER}+)*|[{UNSPACED}]\p{{M}}*|\S[\p{{M}}\u200d]*"
SPLITTER = pre_tokenizers.Split(Regex(WORD), "removed", invert=True)
# A longer text is tried in this many runs of words first, and then word by word where it matters.
MOST_TRIALS = 96
MAX_CHARACTERS = 100_000
# A text up to this long is always tried whole.
SHORT_TEXT = 2000
CHARACTERS_PER_CALL = 100_000


def find_words(text: Text) -> list[Word]:
    """Whole words and single symbols. Those of a pair's second text have `part` 1."""
    words: list[Word] = []
    for part, half in enumerate(halves(text)):
        for _, (start, end) in SPLITTER.pre_tokenize_str(half[:MAX_CHARACTERS]):
            word: Word = {"word": half[start:end], "start": start, "end": end}
            if not isinstance(text, str):
                word["part"] = part
            words.append(word)
    return words


def without(text: Text, words: Sequence[Word]) -> Text:
    """`words` are neighbours."""
    parts = list(halves(text))
    for part, half in enumerate(parts):
        if inside := [word for word in words if word.get("part", 0) == part]:
            before, after = half[: inside[0]["start"]].rstrip(), half[inside[-1]["end"] :]
            is_spaced = not before or not after or after[0].isspace()
            parts[part] = (before + ("" if is_spaced else " ") + after).strip()
    return from_halves(parts)


def _contributions(
    scorer: Scorer, text: Text, words: list[Word], label: int, whole: float
) -> np.ndarray:
    def falls(runs: Sequence[np.ndarray]) -> np.ndarray:
        step = max(CHARACTERS_PER_CALL // sum(map(len, halves(text))), 1)
        trials = (without(text, words[run[0] : run[-1] + 1]) for run in runs)
        parts = []
        while chunk := list(itertools.islice(trials, step)):
            parts.append(scorer.answer(chunk).scores)
        scores = np.concatenate(parts)
        return np.asarray(whole - scorer.task.kind.log_odds(scores, label))

    runs = np.array_split(np.arange(len(words)), min(len(words), MOST_TRIALS))
    sizes, by_run = np.array(list(map(len, runs))), falls(runs)
    found = np.repeat(by_run / sizes, sizes)
    telling = [runs[run] for run in np.argsort(-abs(by_run), kind="stable") if sizes[run] > 1]
    if closer := telling[: MOST_TRIALS // sizes.max()]:
        rows = np.concatenate(closer)
        found[rows] = falls(list(rows[:, None]))
    return found


def _start(text: Text, characters: int) -> Text:
    """Each half's first characters, without a word that the cut would go through."""
    parts = []
    for half in halves(text):
        space = half.rfind(" ", characters // 2, characters + 1) if len(half) > characters else -1
        parts.append(half[: characters if space < 0 else space])
    return from_halves(parts)


def _part_that_matters(scorer: Scorer, text: Text, scores: np.ndarray) -> Text:
    """A model reads only so far. This goes further, since words move up when one is taken out."""
    characters = SHORT_TEXT
    while characters < max(map(len, halves(text))):
        if np.array_equal(scorer.answer([_start(text, characters)]).scores, scores):
            break
        characters *= 2
    return _start(text, characters * 5 // 4)


def _label_id(task: Task, label: str) -> int:
    name = LabelSet(task.labels).name_of(str(label))
    if name not in task.labels:
        raise InputError(
            f'The model has no label "{label}". Its labels are: {listing(task.labels)}.'
        )
    return task.labels.index(name)


def explain_by_occlusion(scorer: Scorer, text: Text, label: str | None) -> Explanation:
    """Explain `label`, or else the likeliest one."""
    task, answers = scorer.task, scorer.answer([text])
    start = (
        from_halves([half[:MAX_CHARACTERS] for half in halves(text)]) if scorer.cleaner else text
    )
    chosen = int(answers.scores[0].argmax()) if label is None else _label_id(task, label)
    read = _part_that_matters(scorer, scorer.cleaner.clean(start), answers.scores)
    words = find_words(read)
    if words:
        whole = float(task.kind.log_odds(answers.scores, chosen)[0])
        found = _contributions(scorer, read, words, chosen, whole)
        for word, contribution in zip(words, found.tolist(), strict=True):
            word["contribution"] = contribution
    # What cleaning removes has no words here, and the others get their places in the original.
    positions = list(map(scorer.cleaner.kept_positions, halves(start)))
    for word in words:
        word["start"] = positions[word.get("part", 0)][word["start"]]
        word["end"] = word["start"] + len(word["word"])
    score = float(answers.scores[0, chosen])
    explanation = Explanation(
        text=halves(text)[0], label=task.labels[chosen], score=score, words=words
    )
    if not isinstance(text, str):
        explanation["text_pair"] = text[1]
    if "labels" in task.kind.answer_keys:
        explanation["labels"] = task.predictions(answers)[0]["labels"]
    return explanation


def texts_in(explanation: Explanation) -> list[str]:
    """The explained text, or the two of a pair."""
    second = explanation.get("text_pair")
    return [explanation["text"]] if second is None else [explanation["text"], second]
