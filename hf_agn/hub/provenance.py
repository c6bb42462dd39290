"""Naming a model's data and origin in public, without the paths of the machine that made it."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_agn.tables.sources import HUB_ID

# Flags and settings whose values may be paths.
SOURCES = {"model", "word_vectors", "recipe", "validation", "test", "extra_counts", "unlabelled"}


def hub_id(source: Any) -> str | None:
    """The repository that `source` names, unless it is a path."""
    found = HUB_ID.fullmatch(source) if isinstance(source, str) else None
    return found["repo"] if found and not Path(found["repo"]).exists() else None


def short_name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return "DATA"
    name = os.fspath(source)
    return name if not name or hub_id(name) else Path(os.path.abspath(name)).name


def command_line(verb: str, arguments: Sequence[Any], flags: Mapping[str, Any]) -> str:
    """The command for a call of the Python function `verb`, leaving out the flags not given."""
    words = ["hf-agn", verb, *map(short_name, arguments)]
    for name, value in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "settings":
            for key, setting in (value or {}).items():
                shown = short_name(setting) if key in SOURCES else setting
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
