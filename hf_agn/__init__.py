"""Text classification with term statistics, as ordinary `transformers` models.

Importing this package loads no torch: its names load on first use, and the Auto classes learn of
its models as soon as `transformers` is imported, before or after.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from hf_agn.api import distill as distill
    from hf_agn.api import evaluate as evaluate
    from hf_agn.api import export as export
    from hf_agn.api import inspect as inspect
    from hf_agn.api import load as load
    from hf_agn.api import push as push
    from hf_agn.api import train as train
    from hf_agn.api import update as update
    from hf_agn.api import write_card as write_card
    from hf_agn.errors import InputError as InputError
    from hf_agn.evaluation.metrics import ClassificationMetrics as ClassificationMetrics
    from hf_agn.evaluation.metrics import MultiLabelMetrics as MultiLabelMetrics
    from hf_agn.experiments.running import experiment as experiment
    from hf_agn.models.configuration_adasent import AdaSentConfig as AdaSentConfig
    from hf_agn.models.configuration_agn import AGNConfig as AGNConfig
    from hf_agn.models.count_table import CountTable as CountTable
    from hf_agn.models.extractors import WordVectorExtractor as WordVectorExtractor
    from hf_agn.models.modeling_adasent import (
        AdaSentForSequenceClassification as AdaSentForSequenceClassification,
    )
    from hf_agn.models.modeling_adasent import AdaSentModel as AdaSentModel
    from hf_agn.models.modeling_agn import (
        AGNForSequenceClassification as AGNForSequenceClassification,
    )
    from hf_agn.models.modeling_agn import AGNModel as AGNModel
    from hf_agn.statistics.counting import count_terms as count_terms
    from hf_agn.statistics.linear_path import fit_linear_path as fit_linear_path
    from hf_agn.statistics.map_step import attach_statistics as attach_statistics
    from hf_agn.statistics.map_step import fit_statistics as fit_statistics
    from hf_agn.tokenization.collator import AGNCollator as AGNCollator
    from hf_agn.tokenization.vector_files import read_word_vectors as read_word_vectors
    from hf_agn.tokenization.word_tokenizer import train_tokenizer as train_tokenizer
    from hf_agn.training.calibration import calibrate as calibrate

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "api": [
        "distill",
        "evaluate",
        "export",
        "inspect",
        "load",
        "push",
        "train",
        "update",
        "write_card",
    ],
    "errors": ["InputError"],
    "evaluation.metrics": ["ClassificationMetrics", "MultiLabelMetrics"],
    "experiments.running": ["experiment"],
    "models.configuration_adasent": ["AdaSentConfig"],
    "models.configuration_agn": ["AGNConfig"],
    "models.count_table": ["CountTable"],
    "models.extractors": ["WordVectorExtractor"],
    "models.modeling_adasent": ["AdaSentForSequenceClassification", "AdaSentModel"],
    "models.modeling_agn": ["AGNForSequenceClassification", "AGNModel"],
    "tokenization.collator": ["AGNCollator"],
    "statistics.counting": ["count_terms"],
    "statistics.linear_path": ["fit_linear_path"],
    "statistics.map_step": ["attach_statistics", "fit_statistics"],
    "tokenization.vector_files": ["read_word_vectors"],
    "tokenization.word_tokenizer": ["train_tokenizer"],
    "training.calibration": ["calibrate"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'hf_agn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hf_agn.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])


def _register_auto_classes(transformers: ModuleType) -> None:
    if transformers.is_torch_available():
        importlib.import_module("hf_agn.models.families").register_auto_classes()


wrapt.register_post_import_hook(_register_auto_classes, "transformers")
