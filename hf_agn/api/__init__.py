"""The verbs that the command line and Python share.

Each imports its heavy parts when called, so that a mistake is reported before torch has loaded.
"""

from hf_agn.evaluation.evaluate import Location, evaluate, load
from hf_agn.evaluation.inspect import inspect
from hf_agn.exporting.export import export
from hf_agn.hub.write_card import push, write_card
from hf_agn.training.distill.distill import distill
from hf_agn.training.train import train
from hf_agn.training.update.update import update

__all__ = [
    "Location",
    "distill",
    "evaluate",
    "export",
    "inspect",
    "load",
    "push",
    "train",
    "update",
    "write_card",
]
