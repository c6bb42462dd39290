"""Opening the predictors and estimators that 0.2.0 pickled.

Those pickles hold live objects, and so name modules that have since moved. What came from these
modules is worked out again on loading, so any object can stand in for it.
"""

import sys
from types import ModuleType

MOVED_CLASSES = {
    "hf_agn.baseline": "Baseline",
    "hf_agn.policy": "Policy",
    "hf_agn.nesting": "Parents",
    "hf_agn.models.strangeness": "Strangeness",
}


class Discarded:
    """Takes the state of a pickled object that nothing reads any more."""


def register_moved_modules() -> None:
    """Let `pickle` find each moved class under its old name."""
    for module_name, class_name in MOVED_CLASSES.items():
        module = ModuleType(module_name)
        setattr(module, class_name, Discarded)
        sys.modules[module_name] = module
