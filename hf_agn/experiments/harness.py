"""Running many jobs, each in its own process, and logging a row for each that finishes.

`hf-agn experiment` and the scripts in `benchmarks/` both run on this.
"""

import json
import logging
import os
import shutil
import subprocess
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from hf_agn.atomic.scratch import temporary_folder
from hf_agn.experiments.processes import Outcome, run_tasks

logger = logging.getLogger(__name__)

Row = dict[str, Any]


def source_commit() -> str | None:
    """Return the running code's commit, with `-dirty` if it was edited, or `None` if unknown."""

    def git(*arguments: str) -> str:
        """Run git in the package's folder, and return what it prints."""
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


class RunLog:
    """A JSON Lines file of finished runs, read into `rows`.

    It is only appended to, a row in one write, so a killed process spoils at most one row.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[Row] = []
        for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
            try:
                self.rows += [dict(json.loads(line))] if line.strip() else []
            except (ValueError, TypeError):
                logger.warning(f"{path}, line {number}, is not a whole row. Skipping it.")

    def append(self, row: Row) -> None:
        """Add a row and sync it to disk, on a new line even if the last one was cut short."""
        self.rows.append(row)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            start = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(start + json.dumps(row).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())


class Job(NamedTuple):
    """One run. `work` is called in its own process with an empty folder, and returns a row."""

    description: str
    work: Callable[[Path], Row]


def run_jobs(
    jobs: Sequence[Job], at_once: int, preload: str
) -> Generator[Outcome[int], None, None]:
    """Run the jobs, and yield each outcome as it ends. A failed job stops no other.

    An outcome's key is its job's index, and its row gains the code's `commit`.

    Args:
        jobs: What to run, in order.
        at_once: How many jobs run in parallel.
        preload: A module that is imported once for all the jobs.
    """
    commit = source_commit()
    with temporary_folder() as scratch:
        for index in range(len(jobs)):
            (scratch / str(index)).mkdir()
        tasks = ((index, partial(job.work, scratch / str(index))) for index, job in enumerate(jobs))
        with closing(run_tasks(tasks, at_once, preload)) as outcomes:
            for done, outcome in enumerate(outcomes, start=1):
                shutil.rmtree(scratch / str(outcome.key), ignore_errors=True)
                heading = f"[{done}/{len(jobs)}] {jobs[outcome.key].description}"
                if outcome.error is None:
                    outcome.value["commit"] = commit
                    logger.info(f"{heading}: {outcome.seconds:.0f} s")
                else:
                    logger.warning(f"{heading} failed: {outcome.error.splitlines()[0]}")
                yield outcome
