"""An environment that has only some distributions and what they require."""

import tomllib
from importlib import metadata

import tiny
from packaging.requirements import Requirement


def serving_requirements():
    """The names of what `pip install ./serving` installs."""
    project = tomllib.loads((tiny.ROOT / "serving" / "pyproject.toml").read_text())["project"]
    return [Requirement(line).name for line in project["dependencies"]]


def environment(folder, *names):
    """Link them into `folder`. Run `python -S` with the variables that this returns."""
    folder.mkdir()
    waiting, seen = list(names), set()
    while waiting:
        found = metadata.distribution(waiting.pop())
        if found.name in seen:
            continue
        seen.add(found.name)
        needs = map(Requirement, found.requires or ())
        waiting += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(found.locate_file(top))
    return {"PYTHONPATH": str(folder)}
