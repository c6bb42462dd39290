"""Naming a model's data and origin in public, without the paths of the machine that made it."""

import inspect
import json
import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hf_agn.data.sources import HUB_ID
from hf_agn.local_paths import without_local_paths

# Flags and settings whose values may be paths.
SOURCES = {"model", "word_vectors", "recipe", "validation", "test", "extra_counts", "unlabelled"}
NO_PART_OF_THE_MODEL = {"resume", "overwrite", "push_to_hub", "public", "private"}


def hub_id(source: Any) -> str | None:
    """The repository that `source` names, unless it is a path."""
    found = HUB_ID.fullmatch(source) if isinstance(source, str) else None
    return found["repo"] if found and not Path(found["repo"]).exists() else None


def short_name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return "DATA"
    name = os.fspath(source)
    return name if not name or hub_id(name) else Path(os.path.abspath(name)).name


def command_line(verb: Callable[..., Any], given: Mapping[str, Any]) -> str:
    """The command for a call of `verb` with these arguments, leaving out those at their default."""
    words = ["hf-agn", verb.__name__]
    for name, parameter in inspect.signature(verb).parameters.items():
        value = given[name]
        if parameter.kind is not parameter.KEYWORD_ONLY and name != "output":
            words.append(short_name(value))
            continue
        if name in NO_PART_OF_THE_MODEL or (isinstance(value, str) and value == parameter.default):
            continue
        flag = f"--{name.replace('_', '-')}"
        if name == "settings":
            for key, setting in (value or {}).items():
                shown = short_name(setting) if key in SOURCES else without_local_paths(setting)
                words += [
                    "--set",
                    f"{key}={shown if isinstance(shown, str) else json.dumps(shown)}",
                ]
        elif value is True:
            words.append(flag)
        elif value is not None and value is not False:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [flag, short_name(item) if name in {*SOURCES, "output"} else str(item)]
    return shlex.join(words)
