"""The hidden folder in which a training run works, and from which it can be resumed."""

import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

from hf_agn.atomic.outputs import OutputFolder
from hf_agn.atomic.replacing import flush_to_disk, replace_file
from hf_agn.errors import InputError, first_line, listing

logger = logging.getLogger(__name__)

# The libraries that write checkpoints each report a failed write in their own way.
FAILED_WRITE = re.compile(r"os error \d+|PytorchStreamWriter|unexpected pos \d+|iostream error")


def content_digest(source: object) -> str | None:
    """Return a digest that changes when a local file, a folder's files or a `Dataset` change."""
    if not isinstance(source, str | os.PathLike):
        return getattr(source, "_fingerprint", None)
    path = Path(source).expanduser()
    digest = hashlib.blake2b(digest_size=16)
    for file in filter(os.path.isfile, sorted(path.iterdir()) if os.path.isdir(path) else [path]):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


class FitProgress(TypedDict):
    """How far one model's training has come.

    `latest` and `best` are the steps of two checkpoints. `selection_metrics` and `epochs` have an
    entry for each validation, and `seconds` one for each epoch.
    """

    latest: int
    best: int | None
    selection_metrics: list[float]
    epochs: list[int]
    seconds: list[float]
    finished: bool


class Workspace:
    """A run's checkpoints, and the record from which it can be resumed.

    The record, `progress.json`, names only complete checkpoints, and is replaced atomically. A run
    may fit several models, and `fit` is the number of the current one.

    Args:
        scratch: The run's temporary folder. The checkpoints and the record lie beside it.
        output: Where the finished model will go.
    """

    def __init__(self, scratch: Path, output: Path) -> None:
        self.output = output
        self.scratch = scratch
        self.checkpoints = scratch.with_name("checkpoints")
        self.record = scratch.with_name("progress.json")
        self.identity: dict[str, Any] = {}
        self.fit = 0
        self.fits: dict[str, FitProgress] = {}

    @property
    def progress(self) -> FitProgress | None:
        """The latest and best steps and the validation scores of the model now in training.

        It is `None` before that model's first checkpoint.
        """
        return self.fits.get(str(self.fit))

    def begin(self, identity: dict[str, Any], resume: bool, overwrite: bool) -> None:
        """Start the run, or load the progress of an unfinished one with the same data and settings.

        Args:
            identity: The data's digests and the settings, as JSON values.
            resume: Whether the user asked to resume. A different unfinished run is then an error.
            overwrite: Whether a different unfinished run may be given up.
        """
        self.identity = json.loads(json.dumps(identity))
        if not self.record.exists():
            if resume:
                logger.info("There is no unfinished run to resume, so this one starts afresh.")
            return
        earlier = json.loads(self.record.read_bytes())
        before = earlier["identity"]
        now = self.identity
        changed = [key for key in before | now if before.get(key) != now.get(key)]
        if not changed:
            self.fits = earlier["fits"]
            logger.info(f"Resuming after step {list(self.fits.values())[-1]['latest']:,}.")
        elif resume or not overwrite:
            raise InputError(
                "This output has an unfinished run, which cannot be resumed. These differ: "
                f"{listing(changed)}. Give the same data and settings to go on with it, or pass "
                "--overwrite without --resume to give it up."
            )
        else:
            logger.warning("Another, unfinished run is replaced at this one's first checkpoint.")

    @property
    def incoming(self) -> Path:
        """The temporary folder in which the `Trainer` writes each new checkpoint.

        Only complete ones are moved out, so that a killed process spoils no checkpoint in use.
        """
        return self.scratch / "incoming"

    def checkpoint(self, step: int | None) -> Path:
        """Return the folder of the checkpoint at `step`, for the model now in training."""
        return self.checkpoints / f"{self.fit}-{step}"

    def keep(self, written: Path, progress: FitProgress) -> None:
        """Move a new checkpoint into place, and record it so that the run can resume from it.

        The same model's older checkpoints are deleted, except for its best.

        Args:
            written: The folder that the `Trainer` has just written.
            progress: The state of this model's training, whose `latest` is that checkpoint's step.
        """
        if not self.fits:
            self.discard()
        flush_to_disk(written.iterdir())
        self.checkpoints.mkdir(exist_ok=True)
        target = self.checkpoint(progress["latest"])
        shutil.rmtree(target, ignore_errors=True)  # A kill may have left it there unrecorded.
        written.rename(target)
        fits = self.fits | {str(self.fit): progress}
        record = self.scratch / self.record.name
        record.write_text(json.dumps({"identity": self.identity, "fits": fits}))
        replace_file(record, self.record)
        self.fits = fits
        needed = {target, self.checkpoint(progress["best"])}
        for folder in set(self.checkpoints.glob(f"{self.fit}-*")) - needed:
            shutil.rmtree(folder)

    def restart_fit(self) -> None:
        """Forget the checkpoints of the model now in training, so that it starts again."""
        self.fits = {fit: found for fit, found in self.fits.items() if fit != str(self.fit)}

    def discard(self) -> None:
        """Delete all the run's checkpoints and its progress file, so that it cannot be resumed."""
        self.record.unlink(missing_ok=True)
        shutil.rmtree(self.checkpoints, ignore_errors=True)


@contextmanager
def open_workspace(output: OutputFolder) -> Iterator[Workspace]:
    """Reserve the output folder for this run, and yield a place for its checkpoints and files.

    Afterwards that place is deleted, unless the run was cut short and has a checkpoint.
    """
    with output.claimed() as scratch:
        workspace = Workspace(scratch, output.path)
        try:
            yield workspace
            workspace.discard()
        except Exception as error:
            if isinstance(error, OSError | InputError) or not FAILED_WRITE.search(str(error)):
                raise
            raise OSError(
                f"Cannot write in {output.work_folder.parent}, where the disk may be full: "
                f"{first_line(error)}"
            ) from error
        finally:
            if not workspace.record.exists():
                workspace.discard()
            elif workspace.fits:
                logger.info("To go on from the last checkpoint, repeat the command with --resume.")
