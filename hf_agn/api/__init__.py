"""The verbs that the command line and Python share.

Each imports its heavy parts when called, so that a mistake is reported before torch has loaded.
"""

from hf_agn.api.sharing import push, write_card
from hf_agn.api.training import train
from hf_agn.api.using import Location, evaluate, inspect, load

__all__ = ["Location", "evaluate", "inspect", "load", "push", "train", "write_card"]
