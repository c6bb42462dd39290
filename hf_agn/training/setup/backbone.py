"""Building the tokenizer and the untrained model that a recipe asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from torch import Tensor
from transformers import (
    AutoConfig,
    AutoTokenizer,
    PreTrainedTokenizerBase,
    PreTrainedTokenizerFast,
    set_seed,
)

from hf_agn.errors import InputError, first_line, listing
from hf_agn.models.backbones import RANDOM_VECTORS
from hf_agn.models.families import classifier_for, section_of, word_vector_models
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.tokenization.cleaning import NO_CLEANING, Cleaner
from hf_agn.tokenization.languages import warn_if_foreign
from hf_agn.tokenization.vector_files import is_vector_file, read_word_vectors
from hf_agn.tokenization.word_tokenizer import train_tokenizer
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.config.settings import AUTO, BackboneSettings
from hf_agn.training.corpus import Corpus
from hf_agn.training.setup.cell_tokens import add_cell_tokens
from hf_agn.training.setup.conventions import log_ignored_conventions, prompt_and_pooling
from hf_agn.training.setup.frozen_layers import freeze_lower_layers
from hf_agn.utils.local_paths import is_hub_id, is_local_path, last_part, why_not_on_the_hub
from hf_agn.utils.quiet import quiet_transformers


class CannotCleanError(InputError):
    """The encoder's tokenizer cannot hold the patterns that clean e-mails."""


class Backbone(NamedTuple):
    """The model and tokenizer that training starts from. In an update, the model `is_trained`."""

    model: BaseClassifier
    tokenizer: PreTrainedTokenizerBase
    is_trained: bool = False


def pretrained_source(settings: BackboneSettings) -> str | None:
    """Return the Hub id or folder that supplies the tokenizer, or `None` if one is trained."""
    if settings.model not in word_vector_models():
        return settings.model
    if settings.word_vectors == RANDOM_VECTORS or is_vector_file(settings.word_vectors):
        return None
    return settings.word_vectors


@contextmanager
def loading(source: str | None) -> Iterator[None]:
    """Silence `transformers` in the block, and raise an `InputError` if a model fails to load.

    `source` is the Hub id or folder that the message names.
    """
    try:
        with quiet_transformers():
            yield
    except OSError as error:
        raise InputError(
            f'Could not load "{source}" from a folder or from the Hub: {first_line(error)}\n'
            f"Check the name and the connection. --model takes {listing(word_vector_models())} or "
            "an encoder. To train with no download, use --model cnn --set word_vectors=random."
        ) from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(first_line(error)) from error


def _candidates(settings: BackboneSettings) -> list[str]:
    """Return every encoder that `auto` may try."""
    return [*settings.candidates, *settings.gpu_candidates, *settings.multilingual_candidates]


def starting_points(settings: BackboneSettings) -> dict[str, object]:
    """Return the Hub id or path of each encoder or set of word vectors that a run may start from.

    The keys describe them for an error message: `{"the encoder": "bert-base-uncased"}`. An
    unfinished run resumes only if these are unchanged.
    """
    if pretrained_source(settings) == AUTO:
        return {f"the candidate {last_part(name)}": name for name in _candidates(settings)}
    if settings.model not in word_vector_models():
        return {"the encoder": settings.model}
    if settings.word_vectors == RANDOM_VECTORS:
        return {}
    return {"the word vectors": settings.word_vectors}


def _is_missing_path(source: str) -> bool:
    """Return whether `source` is a path, and not a Hub id, with nothing at it."""
    is_path = is_local_path(source) or ("/" in source and not is_hub_id(source))
    return is_path and not Path(source).exists()


def check_sources(settings: BackboneSettings) -> None:
    """Fail now, rather than after reading the data, if the encoder or the vectors are missing."""
    source = pretrained_source(settings)
    if source == AUTO:
        for name in _candidates(settings):
            if is_local_path(name) and not Path(name).exists():
                raise InputError(f"Settings: there is no encoder at the candidate {name}.")
        return
    if source is not None and _is_missing_path(source):
        flag = "--model PATH" if source == settings.model else "--set word_vectors=PATH"
        raise InputError(
            f"There is no encoder or model at {source}. Give its folder with {flag}. "
            + why_not_on_the_hub(source)
        )
    if source is not None:
        with loading(source):
            AutoConfig.from_pretrained(source, trust_remote_code=False)
    elif settings.word_vectors != RANDOM_VECTORS and not Path(settings.word_vectors).is_file():
        raise InputError(
            f"There is no file of word vectors at {settings.word_vectors}. Give its path with "
            "--set word_vectors=PATH, or use --set word_vectors=random."
        )


def load_tokenizer(source: str) -> PreTrainedTokenizerBase:
    """Load a pretrained tokenizer that can pad, and that reads special tokens as plain text."""
    tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
        source, trust_remote_code=False, split_special_tokens=True, truncation_side="right"
    )
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
    return tokenizer


def _tokenizer_and_vectors(
    recipe: Recipe, corpus: Corpus
) -> tuple[PreTrainedTokenizerBase, str | Tensor]:
    """Load or train the tokenizer. Return it with the word vectors, or their source's name."""
    settings = recipe.backbone
    source = pretrained_source(settings)
    if source is not None:
        return load_tokenizer(source), source
    size = settings.vocabulary_size
    tokenizer = train_tokenizer(
        corpus.vocabulary_texts(),
        vocabulary_size=size,
        kim_cleaning=settings.kim_cleaning,
        min_count=recipe.architecture["min_count"],
        groups=corpus.vocabulary_groups(),
        keep_rare_terms=recipe.architecture["keep_rare_terms"],
    )
    if settings.word_vectors == RANDOM_VECTORS:
        return tokenizer, RANDOM_VECTORS
    return read_word_vectors(settings.word_vectors, tokenizer, vocabulary_size=size)


def _with_cleaning(tokenizer: PreTrainedTokenizerBase, cleaner: Cleaner) -> PreTrainedTokenizerBase:
    """Return the tokenizer, set up to remove quoted replies or signatures as `cleaner` does.

    The patterns go into its normalizer. One that cannot apply them raises a `CannotCleanError`.
    """
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if cleaner == Cleaner.of(backend):
        return tokenizer
    if backend is None:
        raise CannotCleanError("This tokenizer does not run on `tokenizers`. Pass --clean none.")
    cleaner.install(backend)
    if not cleaner.takes_effect_in(backend):
        raise CannotCleanError(
            "This tokenizer cuts a text into lines before it can clean it. Pass --clean none."
        )
    if type(tokenizer) is PreTrainedTokenizerFast:
        return tokenizer
    # A class such as BERT's would build its own normalizer again whenever it is loaded.
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_input_names=tokenizer.model_input_names,
        split_special_tokens=tokenizer.split_special_tokens,
        padding_side=tokenizer.padding_side,
        **tokenizer.special_tokens_map,
    )


def build_backbone(
    corpus: Corpus, recipe: Recipe, cleaner: Cleaner = NO_CLEANING, was_chosen: bool = False
) -> Backbone:
    """Build the tokenizer and the untrained model.

    Args:
        corpus: The rows, which give the labels and any trained vocabulary.
        recipe: The settings, none of which may be `auto` any more.
        cleaner: What the tokenizer is to remove from e-mails.
        was_chosen: Whether `auto` chose the encoder. If not, a warning is logged when the texts
            seem to be in a language that it does not know.
    """
    name = recipe.backbone.model
    source = pretrained_source(recipe.backbone)
    architecture = recipe.architecture
    if section_of(name) == "encoder":
        with loading(name):
            architecture = architecture | prompt_and_pooling(recipe, name)
        if isinstance(recipe.backbone.depth, int):
            architecture["depth"] = recipe.backbone.depth
    features = corpus.task.columns.features
    architecture = architecture | {"max_tokens": architecture["max_tokens"] + len(features)}
    set_seed(recipe.loop.seed)
    with loading(source):
        tokenizer, vectors = _tokenizer_and_vectors(recipe, corpus)
        tokenizer = _with_cleaning(tokenizer, cleaner)
        model = classifier_for(name).from_backbone(
            name,
            tokenizer,
            label_names=corpus.task.labels,
            word_vectors=vectors,
            problem_type=corpus.task.kind.problem_type,
            marks_second_text=corpus.task.has_pairs,
            **architecture,
        )
    if source is not None and not was_chosen:
        warn_if_foreign(corpus.vocabulary_texts(), tokenizer, source)
    if section_of(name) == "encoder" and not was_chosen and recipe.backbone.own_prompt_and_pooling:
        log_ignored_conventions(name, model.config)
    add_cell_tokens(model, tokenizer, features)
    tokenizer.model_max_length = model.config.token_limit
    model.config.update(dict(corpus.task.stored()))
    freeze_lower_layers(model, recipe)
    return Backbone(model, tokenizer)
