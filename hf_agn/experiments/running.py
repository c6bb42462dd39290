"""`hf-agn experiment`: running what is missing of some studies, and writing their reports."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from hf_agn import __version__
from hf_agn.atomic.scratch import temporary_folder
from hf_agn.errors import InputError
from hf_agn.experiments.harness import Job, run_jobs
from hf_agn.experiments.measuring import measure_run
from hf_agn.experiments.naive_bayes import BASELINES
from hf_agn.experiments.plan import Cell, Run, plan
from hf_agn.experiments.report import check_report, write_report
from hf_agn.experiments.results import Results
from hf_agn.experiments.staged_data import StagedData, stage
from hf_agn.experiments.study import Study, load_study
from hf_agn.options import ExperimentOptions, verb
from hf_agn.results import ExperimentResult
from hf_agn.utils.cores import usable_cores

logger = logging.getLogger(__name__)

# Each run holds a model in memory, so many cores do not mean as many runs unless asked.
# Set by hand.
MAX_DEFAULT_JOBS = 4


@dataclass
class PlannedRun:
    """A run, the first study that needs it, and whether a plot needs its text vectors."""

    run: Run
    study: Study
    description: str
    with_points: bool = False


def _select_runs(
    plans: Sequence[tuple[Study, list[Cell]]], only: Mapping[str, object]
) -> list[PlannedRun]:
    """Return the studies' distinct runs in the order to run them, filtered by `only`.

    `only` has the settings that a run must have, such as `{"data": "trec"}`.

    Every cell's first run comes before any second, so an unfinished study is still even.
    """
    jobs: dict[str, PlannedRun] = {}
    for study, cells in plans:
        draws_points = any(plot.kind == "representations" for plot in study.plots)
        turns = [(turn, cell, run) for cell in cells for turn, run in enumerate(cell.runs)]
        for turn, cell, run in sorted(turns, key=lambda item: item[0]):
            if any(cell.labels_of(run).get(key) != value for key, value in only.items()):
                continue
            job = jobs.setdefault(run.id, PlannedRun(run, study, cell.describe(run)))
            has_vectors = run.settings["model"] not in BASELINES and run.count_copies is None
            job.with_points |= draws_points and has_vectors and turn == 0
    if not jobs:
        raise InputError(f"No run has {dict(only)}. Check --only against the recipe's grids.")
    return list(jobs.values())


def _stage_data(
    jobs: Sequence[PlannedRun], folder: Path | None, results: Results, scratch: Path
) -> dict[str, StagedData]:
    """Read each data set that the runs need into `scratch`, and return them by name.

    Args:
        jobs: The runs.
        folder: The user's folder of data sets.
        results: The earlier runs. A data set that has changed since them is refused.
        scratch: An empty folder.
    """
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
                    f"{name} has changed since the runs in {results.log.path} were made. Give "
                    "another --output, or another name to the new data."
                )
    return staged


def _run_and_record(
    planned: Sequence[PlannedRun], data: dict[str, StagedData], results: Results, at_once: int
) -> list[dict[str, str]]:
    """Carry out the runs, `at_once` in parallel, record each as it ends, and return failures."""
    threads = max(usable_cores() // at_once, 1)
    jobs = [
        Job(one.description, partial(measure_run, one.run, data, one.with_points, threads))
        for one in planned
    ]
    failures = []
    warned: set[str] = set()
    with closing(run_jobs(jobs, at_once, measure_run.__module__)) as outcomes:
        for index, found, error, seconds in outcomes:
            run = planned[index].run
            description = planned[index].description
            if error is not None:
                log = results.add_failure(run, f"{description}\n{error}")
                logger.info(f"The details are in {log}.")
                failures.append({"run": description, "error": error.splitlines()[0]})
                continue
            for warning in (text for text in found.pop("warnings") if text not in warned):
                warned.add(warning)
                logger.warning(warning)
            circumstances = {
                "version": __version__,
                "seconds": round(seconds, 1),
                "threads": threads,
                "finished": datetime.now(UTC).isoformat(timespec="seconds"),
                "data_digests": {name: data[name].digest for name in run.data_names},
            }
            results.add(run, found | circumstances)
    return failures


@verb(ExperimentOptions)
def experiment(options: ExperimentOptions) -> ExperimentResult:
    """Run what is missing of one or more studies, and write their tables and plots.

    Runs are processes that import the calling script, so call this under
    `if __name__ == "__main__":`.

    Example:
        >>> hf_agn.experiment("agn-epsilon", "results", data="datasets")["reports"]
    """
    recipes = options.recipes
    jobs = options.jobs
    folder = None if options.data is None else Path(options.data).expanduser()
    if folder is not None and not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. --data is the folder that holds the data sets."
        )
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    named = [recipes] if isinstance(recipes, str | os.PathLike) else recipes
    plans = [
        (study, plan(study)) for study in (load_study(recipe, options.full) for recipe in named)
    ]
    results = Results(Path(options.output).expanduser())
    for study, _ in plans:
        check_report(study, results)
    wanted = _select_runs(plans, options.only or {})
    missing = [
        job
        for job in wanted
        if job.run.id not in results.rows or (job.with_points and not results.points(job.run))
    ]
    logger.info(f"{len(wanted) - len(missing):,} of {len(wanted):,} runs are finished.")
    failures: list[dict[str, str]] = []
    if not options.report_only:
        with temporary_folder() as scratch:
            staged = _stage_data(wanted, folder, results, scratch)
            parallel_jobs = jobs or min(usable_cores(), MAX_DEFAULT_JOBS)
            for timed, at_once in ((False, parallel_jobs), (True, 1)):
                batch = [job for job in missing if job.run.timed == timed]
                failures += _run_and_record(batch, staged, results, at_once)
        results = Results(results.folder)  # Another command may have added rows meanwhile.
    return {
        "runs": len(wanted),
        "finished": sum(job.run.id in results.rows for job in wanted),
        "failures": failures,
        "reports": [str(write_report(study, cells, results)) for study, cells in plans],
    }
