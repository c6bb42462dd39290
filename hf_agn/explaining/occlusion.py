"""Explaining an answer by taking each word out of the text, and asking the model again."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Regex, pre_tokenizers

from hf_agn.data.labels import LabelSet
from hf_agn.data.scripts import UNSPACED, WORD_LETTER
from hf_agn.data.table import Text, halves
from hf_agn.errors import InputError, listing

if TYPE_CHECKING:
    from hf_agn.inference.predictor import Predictor

WORD = rf"{WORD_LETTER}+(?:['\u2019]{WORD_LETTER}+)*|[{UNSPACED}]\p{{M}}*|\S[\p{{M}}\u200d]*"
SPLITTER = pre_tokenizers.Split(Regex(WORD), "removed", invert=True)
# A longer text is tried in this many runs of words first, and then word by word where it matters.
MOST_TRIALS = 96
MAX_CHARACTERS = 100_000
# A text up to this long is always tried whole.
SHORT_TEXT = 2000
CHARACTERS_PER_CALL = 100_000

Word = dict[str, Any]


def find_words(text: Text) -> list[Word]:
    """Whole words and single symbols. Those of a pair's second text have `part` 1."""
    words = []
    for part, half in enumerate(halves(text)):
        for _, (start, end) in SPLITTER.pre_tokenize_str(half[:MAX_CHARACTERS]):
            word: Word = {"word": half[start:end], "start": start, "end": end}
            words.append(word if isinstance(text, str) else word | {"part": part})
    return words


def without(text: Text, words: Sequence[Word]) -> Text:
    """`words` are neighbours."""
    parts = list(halves(text))
    for part, half in enumerate(parts):
        if inside := [word for word in words if word.get("part", 0) == part]:
            before, after = half[: inside[0]["start"]].rstrip(), half[inside[-1]["end"] :]
            is_spaced = not before or not after or after[0].isspace()
            parts[part] = (before + ("" if is_spaced else " ") + after).strip()
    return parts[0] if isinstance(text, str) else (parts[0], parts[1])


def log_odds(scores: np.ndarray, label: int, multi_label: bool) -> np.ndarray:
    """Scores saturate, so a word that does not flip a sure answer would hardly move them."""
    scores = scores.astype(float)
    rest = 1 - scores[:, label] if multi_label else np.delete(scores, label, axis=1).sum(1)
    floor = 1e-7 if multi_label else 1e-30
    return np.asarray(np.log(scores[:, label].clip(min=1e-30)) - np.log(rest.clip(min=floor)))


def _contributions(
    predictor: "Predictor", text: Text, words: list[Word], label: int, whole: float
) -> np.ndarray:
    def falls(runs: Sequence[np.ndarray]) -> np.ndarray:
        step = max(CHARACTERS_PER_CALL // sum(map(len, halves(text))), 1)
        trials = (without(text, words[run[0] : run[-1] + 1]) for run in runs)
        parts = []
        while chunk := list(itertools.islice(trials, step)):
            parts.append(predictor.scores(chunk))
        scores = np.concatenate(parts)
        return np.asarray(whole - log_odds(scores, label, predictor.multi_label))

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
    return parts[0] if isinstance(text, str) else (parts[0], parts[1])


def _part_that_matters(predictor: "Predictor", text: Text, scores: np.ndarray) -> Text:
    """A model reads only so far. This goes further, since words move up when one is taken out."""
    characters = SHORT_TEXT
    while characters < max(map(len, halves(text))):
        if np.array_equal(predictor.scores([_start(text, characters)]), scores):
            break
        characters *= 2
    return _start(text, characters * 5 // 4)


def _label_id(predictor: "Predictor", label: str) -> int:
    name = LabelSet(predictor.label_names).name_of(str(label))
    if name not in predictor.label_names:
        raise InputError(
            f'The model has no label "{label}". Its labels are: {listing(predictor.label_names)}.'
        )
    return predictor.label_names.index(name)


def explain_text(predictor: "Predictor", text: Text, label: str | None) -> dict[str, Any]:
    """A multi-label model's likeliest label is explained, unless another is asked for."""
    scores, given, _ = predictor.answers([text])
    chosen = int(scores[0].argmax()) if label is None else _label_id(predictor, label)
    read = _part_that_matters(predictor, text, scores)
    words = find_words(read)
    if words:
        whole = float(log_odds(scores, chosen, predictor.multi_label)[0])
        found = _contributions(predictor, read, words, chosen, whole)
        for word, contribution in zip(words, found.tolist(), strict=True):
            word["contribution"] = contribution
    names = predictor.label_names
    explanation: dict[str, Any] = dict(zip(("text", "text_pair"), halves(text), strict=False))
    explanation |= {"label": names[chosen], "score": float(scores[0, chosen])}
    if predictor.multi_label:
        explanation["labels"] = [names[i] for i in np.argsort(-scores[0]) if given[0, i]]
    return explanation | {"words": words} | predictor.look_inside(read, words)
