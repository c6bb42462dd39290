"""Text classification with term statistics, as ordinary `transformers` models.

Importing this package loads no torch: its names, which `__init__.pyi` lists, load on first use. The
Auto classes learn of its models as soon as `transformers` is imported, before or after.
"""

import importlib
from types import ModuleType

import lazy_loader
import wrapt

from hf_agn.pickles import register_moved_modules

__version__ = "0.3.0.dev0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _register_auto_classes(transformers: ModuleType) -> None:
    """Register our models with the Auto classes, if torch is installed.

    An export also runs beside `transformers` 4, for which the models are not written.
    """
    if int(transformers.__version__.partition(".")[0]) >= 5 and transformers.is_torch_available():
        importlib.import_module("hf_agn.models.families").register_auto_classes()


wrapt.register_post_import_hook(_register_auto_classes, "transformers")
register_moved_modules()
