"""The verbs that the command line and Python share.

Each imports its heavy parts when called, so that a mistake is reported before torch has loaded.
"""

from hf_agn.api.distilling import distill
from hf_agn.api.exporting import export
from hf_agn.api.inspecting import inspect
from hf_agn.api.sharing import push, write_card
from hf_agn.api.training import train
from hf_agn.api.updating import update
from hf_agn.api.using import Location, evaluate, load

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
