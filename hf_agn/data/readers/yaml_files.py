"""Parse YAML, such as a recipe or a study, with errors that name the line."""

from pathlib import Path
from typing import Any

import yaml

from hf_agn.errors import InputError, first_line


def parse_yaml(
    content: str | bytes, name: str, loader: type[yaml.SafeLoader | yaml.BaseLoader]
) -> object:
    """Parse YAML, and turn a syntax error into an `InputError` that names the line.

    Args:
        content: The document.
        name: The file's name, for messages.
        loader: `SafeLoader` for typed values, or `BaseLoader` to keep every value a string.
    """
    try:
        return yaml.load(content, loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}, line {mark.line + 1}," if mark else name
        cause = getattr(error, "problem", None) or first_line(error)
        raise InputError(f"{place} is not valid YAML: {cause}.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML file whose top level must be a mapping, such as a recipe or a study."""
    content = parse_yaml(path.read_bytes(), str(path), yaml.SafeLoader)
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold settings, one `key: value` on each line.")
    return content
