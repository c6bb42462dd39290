"""The results folder: a line of `runs.jsonl` for each finished run."""

import dataclasses
import json
import logging
import os
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from hf_agn.atomic.replacing import staged_file
from hf_agn.errors import InputError
from hf_agn.experiments.plan import Run

logger = logging.getLogger(__name__)

Row = dict[str, Any]
RUN_FIELDS = [field.name for field in dataclasses.fields(Run)]


def source_commit() -> str | None:
    """The commit of the running code, marked `-dirty` if it was edited since, or `None`."""

    def git(*arguments: str) -> str:
        package = Path(__file__).parents[1]
        done = subprocess.run(["git", *arguments], cwd=package, capture_output=True, check=True)
        return done.stdout.decode().strip()

    try:
        git("ls-files", "--error-unmatch", "__init__.py")  # It may lie in a user's repository.
        edited = git("status", "--porcelain", "--", "*.py")
        return git("rev-parse", "--short", "HEAD") + ("-dirty" if edited else "")
    except (OSError, subprocess.CalledProcessError):
        pass
    try:
        origin = metadata.distribution("hf-agn").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    commit: str | None = json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    return commit


class Results:
    """Rows are only ever appended, each in one write, so a kill can spoil at most the last."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give a folder for --output.")
        self.folder, self.path = folder, folder / "runs.jsonl"
        self.rows: dict[str, Row] = {}
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        for number, line in enumerate(lines, start=1):
            try:
                row = json.loads(line)
                run = Run(**{name: row[name] for name in RUN_FIELDS if name in row})
                self.rows[run.id] = row
            except (ValueError, AttributeError, TypeError):
                if line.strip():
                    logger.warning(f"{self.path}, line {number}, is not a whole row. Skipping it.")

    def _side_file(self, kind: str, run: Run) -> Path:
        return self.folder / kind / f"{run.id}.{'json' if kind == 'points' else 'txt'}"

    def points(self, run: Run) -> list[list[Any]] | None:
        path = self._side_file("points", run)
        return json.loads(path.read_bytes()) if path.exists() else None

    def add(self, run: Run, found: Row) -> None:
        if "points" in found:
            with staged_file(self._side_file("points", run)) as path:
                path.write_text(json.dumps(found.pop("points")), encoding="utf-8")
        if run.id in self.rows:  # It ran again only for its points.
            return
        described = {key: v for key, v in dataclasses.asdict(run).items() if v is not None}
        settings = described.pop("settings")
        row = self.rows[run.id] = {**described, **found, "settings": settings}
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            start = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(start + json.dumps(row).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self._side_file("failures", run).unlink(missing_ok=True)

    def add_failure(self, run: Run, description: str) -> Path:
        with staged_file(self._side_file("failures", run)) as path:
            path.write_text(description, encoding="utf-8")
        return self._side_file("failures", run)
