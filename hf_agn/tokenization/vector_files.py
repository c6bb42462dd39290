"""Word vectors from a word2vec or GloVe text file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from hf_agn.data.identifiers import LONG_NUMBER
from hf_agn.data.readers.decoding import open_line_pieces, whole_lines
from hf_agn.errors import InputError
from hf_agn.tokenization.word_tokenizer import (
    UNKNOWN,
    VOCABULARY_SIZE,
    as_transformers_tokenizer,
    has_rare_words,
    words_of,
)

NUMBER = re.compile(r"-?\d+\.\d+(e[+-]?\d+)?")
VECTOR_SUFFIXES = (".txt", ".vec", ".gz", ".bin")


def is_vector_file(source: str) -> bool:
    """Return whether `source` names a file of word vectors, and not an encoder.

    Any existing file counts, and so does a missing one with a suffix such as `.vec` or `.txt`.
    """
    path = Path(source)
    return path.is_file() or (path.suffix.lower() in VECTOR_SUFFIXES and not path.is_dir())


def _entries(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each line of a word2vec or GloVe text file as (line number, word, unparsed vector).

    A word may have spaces in it. A line of the wrong length raises an `InputError`.
    """
    size = 0
    for number, line in enumerate(whole_lines(open_line_pieces(path), str(path)), start=1):
        cells = [cell for cell in line.rstrip("\r\n").replace("\t", " ").split(" ") if cell]
        if not cells:
            continue
        if size == 0 and len(cells) == 2 and all(cell.isdecimal() for cell in cells):
            size = int(cells[1])  # word2vec's header: how many words, and their size
            continue
        size = size or len(cells) - 1
        surplus = len(cells) > size + 1 and NUMBER.fullmatch(cells[-size - 1])
        if len(cells) <= size or size == 0 or surplus:
            raise InputError(
                f"{path}, line {number}: expected a word and {size or 'its'} numbers, separated by "
                "spaces. Give word2vec's text format or GloVe's."
            )
        yield number, " ".join(cells[:-size]), cells[-size:]


def _parse(cells: list[str], place: str) -> np.ndarray:
    """Parse strings into a vector of finite floats, or raise an `InputError`.

    `place` is the file and the line, for the message.
    """
    try:
        vector = np.array(cells, dtype=np.float32)
    except ValueError:
        vector = np.array([np.nan])
    if not np.isfinite(vector).all():
        raise InputError(f"{place}: the word is followed by something other than numbers.")
    return vector


def read_word_vectors(
    path: str | os.PathLike[str],
    tokenizer: PreTrainedTokenizerFast,
    *,
    vocabulary_size: int = VOCABULARY_SIZE,
) -> tuple[PreTrainedTokenizerFast, Tensor]:
    """Read vectors for a tokenizer from `train_tokenizer`, and return a wider tokenizer with them.

    A word that the file lacks starts at zero.

    Args:
        path: A word2vec or GloVe text file.
        tokenizer: What `train_tokenizer` returned.
        vocabulary_size: The file's first words fill the vocabulary up to this size, so that a word
            which the training rows lack still means something.

    Example:
        >>> tokenizer = hf_agn.train_tokenizer(train["text"])
        >>> tokenizer, vectors = hf_agn.read_word_vectors("glove.txt", tokenizer)
        >>> AGNForSequenceClassification.from_backbone("cnn", tokenizer, 6, word_vectors=vectors)
    """
    splitter = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    vocabulary = splitter.get_vocab()
    training_words = len(vocabulary)
    vectors: dict[int, np.ndarray] = {}
    for number, spelling, cells in _entries(Path(path)):
        word = splitter.normalizer.normalize_str(spelling)
        has_room = word not in vocabulary and len(vocabulary) < vocabulary_size
        if has_room and words_of(splitter, word) == [word] and not LONG_NUMBER.search(word):
            vocabulary[word] = len(vocabulary)
        # Texts are lower-cased, so "apple" wins over "Apple" where the file has both.
        if word in vocabulary and (spelling == word or vocabulary[word] not in vectors):
            vectors[vocabulary[word]] = _parse(cells, f"{path}, line {number}")
    has_own_words = training_words > len(tokenizer.all_special_ids)
    if not vectors or (has_own_words and min(vectors) >= training_words):
        raise InputError(
            f"{path} has a vector for none of the training texts' words. Choose vectors for their "
            "language, or use --set word_vectors=random."
        )
    table = torch.zeros(len(vocabulary), len(next(iter(vectors.values()))))
    table[list(vectors)] = torch.from_numpy(np.stack(list(vectors.values())))
    splitter.model = models.WordLevel(vocabulary, unk_token=UNKNOWN)
    return as_transformers_tokenizer(splitter, pruned=not has_rare_words(tokenizer)), table
