"""A tokenizer of whole words, trained on the data. It needs no download."""

from collections.abc import Iterable

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from hf_agn.preparation.scripts import UNSPACED, WORD_LETTER

PAD, UNKNOWN = "[PAD]", "[UNK]"


def word_splitter(kim_cleaning: bool) -> Tokenizer:
    """An untrained tokenizer: lower-case words, and each other symbol on its own.

    Kim's (2014) cleaning instead splits off English contractions, keeps only `, ! ? ( )` of the
    punctuation and drops the rest. Unlike his, it keeps letters outside ASCII.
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


def as_transformers_tokenizer(tokenizer: Tokenizer) -> PreTrainedTokenizerFast:
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=PAD,
        unk_token=UNKNOWN,
        split_special_tokens=True,
        model_input_names=["input_ids", "attention_mask"],
    )


def train_tokenizer(
    texts: Iterable[str],
    *,
    vocabulary_size: int = 50_000,
    kim_cleaning: bool = False,
    min_count: int = 1,
) -> PreTrainedTokenizerFast:
    """Build a tokenizer from the commonest words that the texts have at least `min_count` times.

    Example:
        >>> tokenizer = hf_agn.train_tokenizer(train["text"])
        >>> model = hf_agn.AGNForSequenceClassification.from_backbone("cnn", tokenizer, 6)
    """
    tokenizer = word_splitter(kim_cleaning)
    trainer = trainers.WordLevelTrainer(
        vocab_size=vocabulary_size,
        min_frequency=min_count,
        special_tokens=[PAD, UNKNOWN],
        show_progress=False,
    )
    tokenizer.train_from_iterator(iter(texts), trainer)
    # No text holds the padding token, so it is free to stand between the texts of a pair.
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A", pair=f"$A {PAD} $B", special_tokens=[(PAD, tokenizer.token_to_id(PAD))]
    )
    return as_transformers_tokenizer(tokenizer)
