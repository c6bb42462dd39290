"""Keeping the paths of the machine that made a model out of what is saved."""

import os
import re
from pathlib import Path, PureWindowsPath

import yaml

from hf_agn.options import Settings

HERE = "./"
# owner/name, and after a colon the configuration of a dataset that has several.
HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<configuration>[\w.-]+))?")


def is_hub_id(source: object) -> bool:
    """Whether `source` has the form `owner/name`, and there is no folder called `owner` here.

    With such a folder it is a path, perhaps a mistyped one, and the Hub is not asked for it.
    """
    if not (isinstance(source, str) and HUB_ID.fullmatch(source)):
        return False
    return not os.path.isdir(source.partition("/")[0])


def why_not_on_the_hub(source: object) -> str:
    """A sentence for the message about a missing path, in case a Hub id was meant."""
    if isinstance(source, str) and HUB_ID.fullmatch(source) and not is_hub_id(source):
        owner = source.partition("/")[0]
        return f"If you meant a Hub id, run the command where there is no folder called {owner}."
    return "An id on the Hugging Face Hub is written owner/name."


def is_local_path(value: str) -> bool:
    """Whether a setting names a file or folder. `owner/name` does only if it exists."""
    path = PureWindowsPath(value)  # It understands both kinds of separator.
    if path.anchor or value.startswith((".", "~")) or "\\" in value or len(path.parts) > 2:
        return True
    return len(path.parts) == 2 and os.path.exists(value)


def last_part(path: str) -> str:
    """`./NAME`: the same file or folder, if it is in the current folder."""
    return HERE + PureWindowsPath(os.path.abspath(os.path.expanduser(path))).name


def without_local_paths(value: object) -> object:
    """Settings, or one of their values, with each path cut to its last part."""
    if isinstance(value, dict):
        return {
            key: inner if key == "prompt" else without_local_paths(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [without_local_paths(inner) for inner in value]
    return last_part(value) if isinstance(value, str) and is_local_path(value) else value


def hub_id(source: object) -> str | None:
    """The repository that `source` names, unless it is a path."""
    found = HUB_ID.fullmatch(source) if isinstance(source, str) else None
    return found["repo"] if found and not Path(found["repo"]).exists() else None


def short_name(source: object) -> str:
    if not isinstance(source, str | os.PathLike):
        return "DATA"
    name = str(source)  # A loaded predictor's is its name.
    return name if not name or hub_id(name) else Path(os.path.abspath(name)).name


def save_settings(settings: Settings, path: Path) -> None:
    """Write YAML that keeps only the name of a local file or folder."""
    text = yaml.safe_dump(without_local_paths(settings), sort_keys=False, allow_unicode=True)
    path.write_text(text, encoding="utf-8")
