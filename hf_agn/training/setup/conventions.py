"""Finding the prompt and the pooling that a sentence encoder was trained with."""

import json
import re
from pathlib import Path
from typing import Any

from transformers.utils import cached_file

from hf_agn.options import Settings
from hf_agn.training.config.recipe import Recipe

# E5's makers ask for this before any text that is to be classified, but only in their cards.
E5 = re.compile(r"(^|[/\\])(multilingual-)?e5-(small|base|large)(-v2)?[/\\]?$", re.IGNORECASE)
E5_PROMPT = "query: "
POOLINGS = {"mean": "mean", "cls": "first", "lasttoken": "last", "max": "max"}


def _read(source: str, name: str) -> dict[str, Any]:
    """Return the JSON file `name` from an encoder's folder or Hub repository, or else `{}`."""
    try:
        content = json.loads(Path(str(cached_file(source, name))).read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _prompt(source: str) -> str | None:
    """Return any prefix that a sentence encoder expects before each text, such as `query: `.

    Its prompt for classification is preferred to its default one.
    """
    described = _read(source, "config_sentence_transformers.json")
    prompts = {name.lower(): text for name, text in (described.get("prompts") or {}).items()}
    usual = (described.get("default_prompt_name") or "").lower()
    named: str | None = prompts.get("classification") or prompts.get(usual)
    return named or (E5_PROMPT if E5.search(source) else None)


def _pooling(source: str) -> str | None:
    """Return how a sentence encoder's files say to pool its tokens: mean, first, last or max.

    It is `None` if they name none of these.
    """
    described = _read(source, "1_Pooling/config.json")
    chosen = " ".join(key for key, is_on in described.items() if is_on is True)
    chosen += f" pooling_mode_{described.get('pooling_mode')}"  # Newer files name it in one field.
    return next((ours for name, ours in POOLINGS.items() if f"mode_{name}" in chosen), None)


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
