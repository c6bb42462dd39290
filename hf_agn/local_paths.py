"""Keeping the paths of the machine that made a model out of what is saved."""

import os
from pathlib import PureWindowsPath
from typing import Any

HERE = "./"


def is_local_path(value: str) -> bool:
    """Whether a setting names a file or folder. `owner/name` does only if it exists."""
    path = PureWindowsPath(value)  # It understands both kinds of separator.
    if path.anchor or value.startswith((".", "~")) or "\\" in value or len(path.parts) > 2:
        return True
    return len(path.parts) == 2 and os.path.exists(value)


def last_part(path: str) -> str:
    """`./NAME`: the same file or folder, if it is in the current folder."""
    return HERE + PureWindowsPath(os.path.abspath(os.path.expanduser(path))).name


def without_local_paths(value: Any) -> Any:
    """Settings, or one of their values, with each path cut to its last part."""
    if isinstance(value, dict):
        return {key: without_local_paths(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [without_local_paths(inner) for inner in value]
    return last_part(value) if isinstance(value, str) and is_local_path(value) else value
