"""A tokenizer of whole words, trained on the data. It needs no download."""

import functools
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from hf_agn.data.identifiers import LONG_NUMBER, masked
from hf_agn.data.identity import text_identity
from hf_agn.data.scripts import UNSPACED, WORD_LETTER
from hf_agn.data.shared_words import SharedWords
from hf_agn.models.privacy import texts_needed

PAD = "[PAD]"
UNKNOWN = "[UNK]"
VOCABULARY_SIZE = 50_000  # the default: a convention, not tuned
# A key of `tokenizer_config.json`: whether the vocabulary is known to hold no rare word.
PRUNED = "rare_words_left_out"


def word_splitter(kim_cleaning: bool) -> Tokenizer:
    """Return a tokenizer without a vocabulary, which splits into lower-case words and symbols.

    Args:
        kim_cleaning: Follow Kim (2014): split off English contractions, keep only `, ! ? ( )` of
            the punctuation and drop the rest. Unlike his cleaning, this keeps letters outside
            ASCII.
    """
    tokenizer = Tokenizer(models.WordLevel(unk_token=UNKNOWN))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    if kim_cleaning:
        ending = "'s|'ve|n't|'re|'d|'ll"
        inner = f"(?:(?!{ending})(?:{WORD_LETTER}|['`]))"
        pattern = f"[{UNSPACED}]|(?:{ending}){inner}*|{inner}+|[,!?()]"
    else:
        pattern = rf"{WORD_LETTER}+|\S"
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    return tokenizer


def as_transformers_tokenizer(tokenizer: Tokenizer, pruned: bool) -> PreTrainedTokenizerFast:
    """Wrap a word tokenizer for `transformers`. `pruned` records that it holds no rare word."""
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=PAD,
        unk_token=UNKNOWN,
        split_special_tokens=True,
        model_input_names=["input_ids", "attention_mask"],
        **{PRUNED: pruned},
    )


def is_trained_on_data(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Return whether this is a whole-word tokenizer built from training texts, not pretrained."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None or not isinstance(backend.pre_tokenizer, pre_tokenizers.Split):
        return False
    return isinstance(backend.model, models.WordLevel)


def has_rare_words(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Return whether the vocabulary may hold rare words of the training texts."""
    return is_trained_on_data(tokenizer) and not tokenizer.init_kwargs.get(PRUNED)


def words_of(splitter: Tokenizer, text: str) -> list[str]:
    """Return the normalised words that `splitter` cuts a text into."""
    pieces = splitter.pre_tokenizer.pre_tokenize_str(splitter.normalizer.normalize_str(text))
    return [word for word, _ in pieces]


def _common_words(
    splitter: Tokenizer, rows: Iterable[tuple[str, Hashable]], needed: int
) -> Counter[str]:
    """Count the words that at least `needed` texts or groups have, each in a different line.

    Addresses and long numbers are left out. `rows` are (text, group) pairs, where a group is a
    customer or the like. `""` makes a text its own group, and `None` adds no group.
    """
    # A line is first cut at its spaces, so that each distinct piece goes to the splitter only once.
    piece_counts = Counter[str]()
    words_in = functools.cache(functools.partial(words_of, splitter))
    shared = SharedWords(needed)
    settled = set[str]()  # the pieces whose words are all known to be shared
    for text, group in rows:
        source = group
        for line in masked(text, " ").splitlines():
            pieces = line.split(" ")
            piece_counts.update(pieces)
            if group is None or settled.issuperset(pieces):
                continue
            if source == "":
                source = text_identity(text)
            unsettled = set(pieces) - settled
            shared.add({word for piece in unsettled for word in words_in(piece)}, line, source)
            settled.update(p for p in unsettled if all(word in shared for word in words_in(p)))
    counts = Counter[str]()
    for piece, count in piece_counts.items():
        for word in words_in(piece):
            counts[word] += count
    return Counter({w: n for w, n in counts.items() if w in shared and not LONG_NUMBER.search(w)})


def train_tokenizer(
    texts: Iterable[str],
    *,
    vocabulary_size: int = VOCABULARY_SIZE,
    kim_cleaning: bool = False,
    min_count: int = 1,
    groups: Iterable[Hashable] | None = None,
    keep_rare_terms: bool = False,
) -> PreTrainedTokenizerFast:
    """Build a tokenizer from the commonest words that at least three of the texts have.

    A line that several texts repeat counts once, and addresses and long numbers do not count.

    Args:
        texts: The training texts.
        vocabulary_size: The most words to keep.
        kim_cleaning: Split words as Kim (2014) did.
        min_count: Raises the number of texts that a word needs.
        groups: Each text's group, such as its customer. A word then needs three groups. A text
            with `""` is a group of its own, and one with `None` adds no group.
        keep_rare_terms: Keep every word that occurs `min_count` times, as the papers do.

    Example:
        >>> tokenizer = hf_agn.train_tokenizer(train["text"])
        >>> model = hf_agn.AGNForSequenceClassification.from_backbone("cnn", tokenizer, 6)
    """
    tokenizer = word_splitter(kim_cleaning)
    if keep_rare_terms:
        counts = Counter(word for text in texts for word in words_of(tokenizer, text))
    else:
        rows = zip(texts, itertools.repeat("") if groups is None else groups, strict=False)
        counts = _common_words(tokenizer, rows, texts_needed(min_count))
    words = [word for word, count in counts.items() if count >= min_count]
    words.sort(key=lambda word: (-counts[word], word))
    vocabulary = [PAD, UNKNOWN, *words][:vocabulary_size]
    ids = {word: index for index, word in enumerate(vocabulary)}
    tokenizer.model = models.WordLevel(ids, unk_token=UNKNOWN)
    # No text holds the padding token, so it is free to stand between the texts of a pair.
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A", pair=f"$A {PAD} $B", special_tokens=[(PAD, tokenizer.token_to_id(PAD))]
    )
    return as_transformers_tokenizer(tokenizer, pruned=not keep_rare_terms)
