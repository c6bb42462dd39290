"""Telling Hub ids from local paths, and keeping local paths out of what is saved."""

import os
import re
from pathlib import Path, PureWindowsPath

import yaml

from hf_agn.options import Settings

# owner/name, and after a colon the configuration of a dataset that has several.
HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<configuration>[\w.-]+))?")


def is_hub_id(source: object) -> bool:
    """Return whether `source` is a Hugging Face Hub id, `owner/name`, and not a local path.

    If the working directory has a folder called `owner`, it is a path, perhaps a mistyped one.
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
    """Return whether a setting's value looks like a local path, such as `./data` or `a/b/c`.

    `owner/name` counts only if it exists, since it may be a Hub id. A bare `data.csv` never does.
    """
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
    return str(source).partition(":")[0] if is_hub_id(source) else None


def short_name(source: object) -> str:
    """Return a name for a data set or a model that reveals no local folders.

    A Hub id stays whole, and `/home/me/rows.csv` gives `rows.csv`. Anything that is no string or
    path, such as rows in memory, gives "DATA".
    """
    if not isinstance(source, str | os.PathLike):
        return "DATA"
    name = str(source)  # A loaded predictor's is its name.
    return name if not name or hub_id(name) else Path(os.path.abspath(name)).name


def save_settings(settings: Settings, path: Path) -> None:
    """Write settings as YAML, with each local path cut to `./NAME`."""
    text = yaml.safe_dump(without_local_paths(settings), sort_keys=False, allow_unicode=True)
    path.write_text(text, encoding="utf-8")
