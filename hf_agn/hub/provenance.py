"""The command that made a model, without the paths of the machine that ran it."""

import dataclasses
import json
import shlex
from collections.abc import Mapping

from hf_agn.data.frames import is_frame
from hf_agn.data.label_list import names_a_file
from hf_agn.options import RunOptions, each_source, flags_of
from hf_agn.utils.local_paths import short_name, without_local_paths

# Options and settings whose values may be paths, besides those that name what is read.
PATHS = {"model", "word_vectors", "recipe", "output"}


def _assignment(key: str, value: object) -> str:
    """Return a setting as `key=value` for a command line, with local paths cut to their names."""
    shown = short_name(value) if key in PATHS else without_local_paths(value)
    return f"{key}={shown if isinstance(shown, str) else json.dumps(shown)}"


def command_line(options: RunOptions) -> str:
    """Return the `hf-agn` command that would repeat a training run, to show in its model card.

    It has only the options that affect the model and are not at their default. Local paths are cut
    to their last part.
    """
    words = ["hf-agn", type(options).__name__.removesuffix("Options").lower()]
    defaults = {field.name: field.default for field in dataclasses.fields(options)}
    for name, flag in flags_of(options).items():
        value = getattr(options, name)
        spelled = flag.spelling(name)
        is_default = type(value) is type(defaults[name]) and value == defaults[name]
        if not flag.shapes_model or value is None or value is False or is_default:
            continue
        if flag.positional:
            words.append(short_name(value))
        elif value is True:
            words.append(spelled)
        elif flag.source:
            for source in each_source(value) if flag.kind == list[str] else [value]:
                words += [spelled, short_name(source)]
        elif flag.kind is dict:
            for key, setting in value.items():
                words += [spelled, _assignment(key, setting)]
        elif name == "labels" and (names_a_file(value) or is_frame(value)):
            words += [spelled, short_name(value)]
        elif name in ("labels", "label_order") and not isinstance(value, str):
            words += [
                spelled,
                ",".join(str(item) for item in value if not isinstance(item, Mapping)),
            ]
        elif isinstance(value, Mapping):
            for key, item in value.items():
                words += [spelled, f"{key}={item or ''}"]
        else:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [spelled, short_name(item) if name in PATHS else str(item)]
    return shlex.join(words)
