"""Finding the prompt and the pooling that a sentence encoder was trained with."""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from transformers.utils import cached_file

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.options import Settings
from hf_agn.training.config.recipe import Recipe

logger = logging.getLogger(__name__)

# E5's makers ask for this before any text that is to be classified, but only in their cards.
E5 = re.compile(r"(^|[/\\])(multilingual-)?e5-(small|base|large)(-v2)?[/\\]?$", re.IGNORECASE)
E5_PROMPT = "query: "
# Those that follow an instruction expect the task in front of the text.
E5_INSTRUCT = re.compile(r"e5-[\w.-]+-instruct[/\\]?$", re.IGNORECASE)
E5_INSTRUCTION = "Instruct: Classify the text\nQuery: "
POOLING_FILE = "1_Pooling/config.json"
POOLINGS = {"mean": "mean", "cls": "first", "lasttoken": "last", "max": "max"}


def _read(source: str, name: str) -> Any:
    """Return the JSON file `name` from an encoder's folder or Hub repository, or `{}` if none.

    If it cannot be fetched or read, that is an `OSError`, since a guess would weaken the encoder.
    """
    try:
        path = cached_file(source, name, _raise_exceptions_for_missing_entries=False)
        return {} if path is None else json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise OSError(
            f"its {name}, which says how to use it, could not be read. To do without it, set "
            "own_prompt_and_pooling=false."
        ) from error


def _prompt(source: str) -> str | None:
    """Return any prefix that a sentence encoder expects before each text, such as `query: `.

    Its prompt for classification is preferred to its default one.
    """
    described = _read(source, "config_sentence_transformers.json")
    prompts = {name.lower(): text for name, text in (described.get("prompts") or {}).items()}
    usual = (described.get("default_prompt_name") or "").lower()
    named: str | None = prompts.get("classification") or prompts.get(usual)
    if not named and E5_INSTRUCT.search(source):
        return E5_INSTRUCTION
    return named or (E5_PROMPT if E5.search(source) else None)


def _pooling_modes(source: str) -> list[str]:
    """Return the ways in which a sentence encoder's files say to pool its tokens, such as `cls`."""
    described = _read(source, POOLING_FILE)
    modes = described.get("pooling_mode") or [  # Newer files name them in one field.
        re.sub("^pooling_mode_|_tokens?$", "", key)
        for key, is_on in described.items()
        if key.startswith("pooling_mode_") and is_on is True
    ]
    return [modes] if isinstance(modes, str) else list(modes)


def _pooling(source: str) -> str | None:
    """Return our name for the first of an encoder's poolings that we have, if there is one."""
    return next((POOLINGS[mode] for mode in _pooling_modes(source) if mode in POOLINGS), None)


def prompt_and_pooling(recipe: Recipe, source: str) -> Settings:
    """Return the prefix to put before each text, and how to pool its tokens, as two settings.

    The recipe's values win. One that it leaves empty comes from the files of the encoder `source`,
    unless the recipe turns that off.
    """
    prompt = recipe.architecture["prompt"]
    pooling = recipe.architecture["pooling"]
    if not recipe.backbone.own_prompt_and_pooling:
        return {"prompt": prompt, "pooling": pooling}
    return {"prompt": prompt or _prompt(source), "pooling": pooling or _pooling(source)}


def log_ignored_conventions(source: str, config: BaseConfig) -> None:
    """Log how a model built on `source` departs from what its sentence-transformers files ask."""
    ignored = []
    with suppress(OSError):  # These files change nothing in the model.
        if others := [m for m in _pooling_modes(source) if POOLINGS.get(m) != config.pooling]:
            ignored.append(f"its pooling by {' and '.join(others)} gives way to {config.pooling}")
        if config.prompt and _read(source, POOLING_FILE).get("include_prompt"):
            ignored.append("the prompt is read but not pooled")
        if any(module["type"].endswith(".Dense") for module in _read(source, "modules.json")):
            ignored.append("the classifier takes the place of its Dense layers")
        longest = _read(source, "sentence_bert_config.json").get("max_seq_length")
        if longest and longest < config.max_tokens:
            ignored.append(f"it reads up to {config.max_tokens} tokens and not {longest}")
    if ignored:
        logger.info(f"Unlike in sentence-transformers, {'; '.join(ignored)}.")
