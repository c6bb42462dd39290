"""Telling Hub ids from local paths, and keeping local paths out of what is saved."""

import os
import re
from pathlib import Path, PureWindowsPath

import yaml

from hf_agn.options import Settings

# owner/name, and after a colon the configuration of a dataset that has several.
HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<configuration>[\w.-]+))?")


def is_hub_id(source: object) -> bool:
    """Return whether `source` has the form `owner/name`, and no folder here is called `owner`.

    With such a folder it is a path, perhaps a mistyped one, and the Hub is not asked for it.
    """
    if not (isinstance(source, str) and HUB_ID.fullmatch(source)):
        return False
    return not os.path.isdir(source.partition("/")[0])


def why_not_on_the_hub(source: object) -> str:
    """Return advice to add to the error about a missing path, in case a Hub id was meant."""
    if isinstance(source, str) and HUB_ID.fullmatch(source) and not is_hub_id(source):
        owner = source.partition("/")[0]
        return f"If you meant a Hub id, run the command where there is no folder called {owner}."
    return "An id on the Hugging Face Hub is written owner/name."


def is_local_path(value: str) -> bool:
    """Return whether a setting names a file or folder. `owner/name` does only if it exists."""
    path = PureWindowsPath(value)  # It understands both kinds of separator.
    if path.anchor or value.startswith((".", "~")) or "\\" in value or len(path.parts) > 2:
        return True
    return len(path.parts) == 2 and os.path.exists(value)


def last_part(path: str) -> str:
    """Return `./NAME` for a path that ends in NAME, which hides the folders above it."""
    return "./" + PureWindowsPath(os.path.abspath(os.path.expanduser(path))).name


def without_local_paths(value: object) -> object:
    """Return settings, or one of their values, with each local path cut to `./NAME`."""
    if isinstance(value, dict):
        return {
            key: inner if key == "prompt" else without_local_paths(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [without_local_paths(inner) for inner in value]
    return last_part(value) if isinstance(value, str) and is_local_path(value) else value


def hub_id(source: object) -> str | None:
    """Return the Hub repository that `source` names, or `None` if it is a path or no id."""
    found = HUB_ID.fullmatch(source) if isinstance(source, str) else None
    return found["repo"] if found and not Path(found["repo"]).exists() else None


def short_name(source: object) -> str:
    """Return a name that is safe to publish: a Hub id, a path's last part, or else "DATA"."""
    if not isinstance(source, str | os.PathLike):
        return "DATA"
    name = str(source)  # A loaded predictor's is its name.
    return name if not name or hub_id(name) else Path(os.path.abspath(name)).name


def save_settings(settings: Settings, path: Path) -> None:
    """Write settings as YAML, with each local path cut to `./NAME`."""
    text = yaml.safe_dump(without_local_paths(settings), sort_keys=False, allow_unicode=True)
    path.write_text(text, encoding="utf-8")
