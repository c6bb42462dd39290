"""The results folder: a line of `runs.jsonl` for each finished run."""

import dataclasses
import json
from contextlib import suppress
from pathlib import Path

from hf_agn.atomic.replacing import staged_file
from hf_agn.errors import InputError
from hf_agn.experiments.harness import Row, RunLog
from hf_agn.experiments.plan import Run

Point = tuple[float, float, str]  # a text's place in a plot, and its label
RUN_FIELDS = [field.name for field in dataclasses.fields(Run)]


class Results:
    """A results folder: `rows` has each finished run's row, by the run's id."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give a folder for --output.")
        self.folder = folder
        self.log = RunLog(folder / "runs.jsonl")
        self.rows: dict[str, Row] = {}
        for row in self.log.rows:
            with suppress(AttributeError, TypeError):  # It is some other program's row.
                self.rows[Run(**{name: row[name] for name in RUN_FIELDS if name in row}).id] = row

    def _side_file(self, kind: str, run: Run) -> Path:
        """Return the path of a run's file in the subfolder `kind`: "points" or "failures"."""
        return self.folder / kind / f"{run.id}.{'json' if kind == 'points' else 'txt'}"

    def points(self, run: Run) -> list[Point] | None:
        """Return (x, y, label) for the text vectors that a run saved for a plot, or `None`."""
        path = self._side_file("points", run)
        return json.loads(path.read_bytes()) if path.exists() else None

    def add(self, run: Run, found: Row) -> None:
        """Record a finished run with its results, and delete any log of an earlier failure."""
        if "points" in found:
            with staged_file(self._side_file("points", run)) as path:
                path.write_text(json.dumps(found.pop("points")), encoding="utf-8")
        if run.id in self.rows:  # It ran again only for its points.
            return
        described = {key: v for key, v in dataclasses.asdict(run).items() if v is not None}
        settings = described.pop("settings")
        self.rows[run.id] = {**described, **found, "settings": settings}
        self.log.append(self.rows[run.id])
        self._side_file("failures", run).unlink(missing_ok=True)

    def add_failure(self, run: Run, description: str) -> Path:
        """Write why a run failed into a file, and return its path."""
        with staged_file(self._side_file("failures", run)) as path:
            path.write_text(description, encoding="utf-8")
        return self._side_file("failures", run)
