"""Warning of a setting that the user gave, and that does nothing for the chosen model."""

import logging

from hf_agn.models.families import section_of
from hf_agn.models.setting import rules_of
from hf_agn.training.config.recipe import DECLARED_FIELDS, Recipe
from hf_agn.training.config.settings import AUTO
from hf_agn.training.setup.backbone import pretrained_source

logger = logging.getLogger(__name__)

# What each `only_for` of a setting stands for.
ONLY_FOR = {
    "statistics": "a model whose fusion is agn",
    "attention": "a model whose fusion is agn or self-attention",
    "encoder": "an encoder",
    "auto": "a run whose model or word vectors are auto",
    "word vectors": "a small model, such as cnn",
    "own vocabulary": "a small model with random word vectors, or vectors from a file",
    "cnn": "cnn",
    "transformer": "transformer",
    "head start": "a run with head_start",
    "distill": "distill",
}


def warn_of_unused_settings(recipe: Recipe, distilling: bool = False) -> None:
    """Log a warning for each setting that the user gave and that has no effect on this run."""
    model = recipe.backbone.model
    fusion = recipe.architecture["fusion"]
    applies = {
        "statistics": fusion == "agn",
        "attention": fusion != "none",
        "encoder": section_of(model) == "encoder",
        "auto": pretrained_source(recipe.backbone) == AUTO,
        "word vectors": section_of(model) != "encoder",
        "own vocabulary": pretrained_source(recipe.backbone) is None,
        "cnn": model == "cnn",
        "transformer": model == "transformer",
        "head start": recipe.head.head_start,
        "distill": distilling,
    }
    known = recipe.settings()
    for key in sorted(recipe.typed & DECLARED_FIELDS.keys()):
        only_for = rules_of(DECLARED_FIELDS[key]).only_for
        if key not in known:  # It belongs to the other family.
            logger.warning(f"{key} does not apply to {model}.")
        elif only_for is not None and not applies[only_for]:
            logger.warning(f"{key} does not apply to this run: it is for {ONLY_FOR[only_for]}.")
