"""Running studies: whatever of their runs is missing, and then their reports."""

import logging
import os
import shutil
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from hf_agn import __version__
from hf_agn.api import Location
from hf_agn.atomic.scratch import temporary_folder
from hf_agn.cores import usable_cores
from hf_agn.errors import InputError
from hf_agn.experiments import measuring
from hf_agn.experiments.naive_bayes import BASELINES
from hf_agn.experiments.plan import Cell, Run, plan
from hf_agn.experiments.processes import Outcome, run_tasks
from hf_agn.experiments.report import check_report, write_report
from hf_agn.experiments.results import Results, source_commit
from hf_agn.experiments.staged_data import StagedData, stage
from hf_agn.experiments.study import Study, load_study

logger = logging.getLogger(__name__)

# Each run holds a model in memory, so many cores do not mean as many runs unless asked.
MAX_DEFAULT_JOBS = 4


@dataclass
class Job:
    run: Run
    study: Study
    description: str
    with_points: bool = False


def _jobs(plans: Sequence[tuple[Study, list[Cell]]], only: Mapping[str, Any]) -> list[Job]:
    """Every cell's first run comes before any second, so an unfinished study is still even."""
    jobs: dict[str, Job] = {}
    for study, cells in plans:
        draws_points = any(plot.kind == "representations" for plot in study.plots)
        turns = [(turn, cell, run) for cell in cells for turn, run in enumerate(cell.runs)]
        for turn, cell, run in sorted(turns, key=lambda item: item[0]):
            if any(cell.labels_of(run).get(key) != value for key, value in only.items()):
                continue
            job = jobs.setdefault(run.id, Job(run, study, cell.describe(run)))
            has_vectors = run.settings["model"] not in BASELINES and run.count_copies is None
            job.with_points |= draws_points and has_vectors and turn == 0
    if not jobs:
        raise InputError(f"No run has {dict(only)}. Check --only against the recipe's grids.")
    return list(jobs.values())


def _stage_data(
    jobs: Sequence[Job], folder: Path | None, results: Results, scratch: Path
) -> dict[str, StagedData]:
    staged: dict[str, StagedData] = {}
    for job in jobs:
        for name in job.run.data_names:
            if name not in staged:
                target = scratch / f"data-{len(staged)}"
                staged[name] = stage(name, job.study.data_set(name), folder, target)
        run = job.run
        needs_test = run.split == "test" and run.k_fold is None and run.count_copies is None
        if needs_test and "test" not in staged[run.data].files:
            raise InputError(
                f"{run.data} has no test rows. Give it a test file, or k_fold in its grid, or "
                "write split: validation in the recipe."
            )
    for row in results.rows.values():
        for name, digest in row.get("data_digests", {}).items():
            if name in staged and staged[name].digest != digest:
                raise InputError(
                    f"{name} has changed since the runs in {results.path} were made. Give another "
                    "--output, or another name to the new data."
                )
    return staged


def _outcomes(
    jobs: Sequence[Job], data: dict[str, StagedData], width: int, scratch: Path
) -> Generator[tuple[Outcome[int], int], None, None]:
    """Run the jobs `width` at a time, and then the timed ones alone. Also gives the threads."""

    def task(index: int, threads: int) -> tuple[int, Callable[[], Any]]:
        job, folder = jobs[index], scratch / str(index)
        folder.mkdir()
        return index, partial(measuring.measure, job.run, data, job.with_points, folder, threads)

    for timed, at_once in ((False, width), (True, 1)):
        threads = max(usable_cores() // at_once, 1)
        tasks = (task(index, threads) for index, job in enumerate(jobs) if job.run.timed == timed)
        for outcome in run_tasks(tasks, at_once, measuring.__name__):
            shutil.rmtree(scratch / str(outcome.key), ignore_errors=True)
            yield outcome, threads


def _carry_out(
    jobs: Sequence[Job], data: dict[str, StagedData], results: Results, width: int, scratch: Path
) -> list[dict[str, str]]:
    """Record each job as it ends, and return the failures."""
    origin = {"commit": source_commit(), "version": __version__}
    failures, warned = [], set[str]()
    outcomes = _outcomes(jobs, data, width, scratch)
    bar = tqdm(outcomes, "Runs", len(jobs), unit="run", disable=None, smoothing=0)
    with closing(outcomes), bar:
        for done, ((index, value, error, seconds), threads) in enumerate(bar, start=1):
            run, description = jobs[index].run, jobs[index].description
            heading = f"[{done}/{len(jobs)}] {description}"
            bar.clear()
            if error is not None:
                log = results.add_failure(run, f"{description}\n{error}")
                failures.append({"run": description, "error": error.splitlines()[0]})
                logger.warning(f"{heading} failed: {failures[-1]['error']} ({log})")
                continue
            found, warnings = value
            circumstances = {
                "seconds": round(seconds, 1),
                "threads": threads,
                "finished": datetime.now(UTC).isoformat(timespec="seconds"),
                "data_digests": {name: data[name].digest for name in run.data_names},
            }
            results.add(run, found | origin | circumstances)
            for warning in (text for text in warnings if text not in warned):
                warned.add(warning)
                logger.warning(warning)
            score = f"accuracy {found[run.split]['accuracy']:.1%}, " if run.split in found else ""
            logger.info(f"{heading}: {score}{seconds:.0f} s")
    return failures


def experiment(
    recipes: Location | Sequence[Location],
    output: Location = "results",
    *,
    data: Location | None = None,
    jobs: int | None = None,
    full: bool = False,
    only: Mapping[str, Any] | None = None,
    report_only: bool = False,
) -> dict[str, Any]:
    """Run what is missing of one or more studies, and write their tables and plots in `output`.

    The arguments are the flags of `hf-agn experiment`. Runs are processes that import the calling
    script, so call this under `if __name__ == "__main__":`.

    Example:
        >>> hf_agn.experiment("agn-epsilon", "results", data="datasets")["reports"]
    """
    folder = None if data is None else Path(data).expanduser()
    if folder is not None and not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. --data is the folder that holds the data sets."
        )
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}. Give 1 or more.")
    named = [recipes] if isinstance(recipes, str | os.PathLike) else recipes
    plans = [(study, plan(study)) for study in (load_study(recipe, full) for recipe in named)]
    results = Results(Path(output).expanduser())
    for study, _ in plans:
        check_report(study, results)
    wanted = _jobs(plans, only or {})
    missing = [
        job
        for job in wanted
        if job.run.id not in results.rows or (job.with_points and not results.points(job.run))
    ]
    logger.info(f"{len(wanted) - len(missing):,} of {len(wanted):,} runs are finished.")
    failures: list[dict[str, str]] = []
    if not report_only:
        with temporary_folder() as scratch:
            staged = _stage_data(wanted, folder, results, scratch)
            width = jobs or min(usable_cores(), MAX_DEFAULT_JOBS)
            failures = _carry_out(missing, staged, results, width, scratch)
        results = Results(results.folder)  # Another command may have added rows meanwhile.
    return {
        "runs": len(wanted),
        "finished": sum(job.run.id in results.rows for job in wanted),
        "failures": failures,
        "reports": [str(write_report(study, cells, results)) for study, cells in plans],
    }
