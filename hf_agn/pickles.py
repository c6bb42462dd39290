"""The migration for predictors and estimators that 0.2.0 pickled.

Today's pickles hold only a model's saved files. Those of 0.2.0 hold live objects, so `pickle` must
find a class for each. It then calls `ExplainingPredictor.__setstate__`, which keeps the model and
builds everything else anew with `rebuild_scorer`.

- `MOVED_CLASSES` are gone from where they were. Nothing of theirs is kept, so any class will do.
- `Task`, `Columns`, `Cascade`, `TorchScorer` and the classes in `models/` must stay where they are.
- So must `OnnxScorer`, `TableScorer`, `ExportFiles`, `Manifest`, `Cleaner` and `TokenLimits`, which
  must also keep their positional arguments. A new field of `Manifest` needs a plain default.
"""

import sys
from types import ModuleType
from typing import Any

# Stored pickles spell these names, so they stay as they are when a class is renamed.
MOVED_CLASSES = {
    "hf_agn.baseline": "Baseline",
    "hf_agn.policy": "Policy",
    "hf_agn.nesting": "Parents",
    "hf_agn.models.strangeness": "Strangeness",
}


class Discarded:
    """Takes the state of a pickled object that nothing reads any more."""


def register_moved_modules() -> None:
    """Add stub modules to `sys.modules`, so that pickles from version 0.2.0 still load.

    Each has a placeholder for a class that has since moved, and whose state is not needed.
    """
    for module_name, class_name in MOVED_CLASSES.items():
        module = ModuleType(module_name)
        setattr(module, class_name, Discarded)
        sys.modules[module_name] = module


def rebuild_scorer(old: Any) -> Any:
    """Rebuild a scorer that version 0.2.0 pickled, so that it has today's attributes."""
    if hasattr(old, "teacher"):  # a cascade of two exports
        return type(old)(old.student, rebuild_scorer(old.teacher), old.fall_back_below)
    if hasattr(old, "model"):  # a saved model
        return type(old)(old.model, old.tokenizer)
    return old  # An export's scorer was pickled as a call of its constructor.
