"""Reading a recipe's or a study's YAML."""

from pathlib import Path

import yaml

from hf_agn.errors import InputError, first_line
from hf_agn.options import Settings


def read_yaml(path: Path) -> Settings:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else path
        cause = getattr(error, "problem", None) or first_line(error)
        raise InputError(f"{place} is not valid YAML: {cause}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold settings, one `key: value` on each line.")
    return content
