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
from typing import TypedDict

from hf_agn.atomic.outputs import OutputFolder
from hf_agn.atomic.replacing import flush_to_disk, replace_file
from hf_agn.errors import InputError, first_line, listing
from hf_agn.options import Settings

logger = logging.getLogger(__name__)

# The libraries that write checkpoints each report a failed write in their own way.
FAILED_WRITE = re.compile(r"os error \d+|PytorchStreamWriter|unexpected pos \d+|iostream error")


def content_digest(source: object) -> str | None:
    """Tells whether a local file, the files of a folder or a `Dataset` have changed."""
    if not isinstance(source, str | os.PathLike):
        return getattr(source, "_fingerprint", None)
    path = Path(source).expanduser()
    digest = hashlib.blake2b(digest_size=16)
    for file in filter(os.path.isfile, sorted(path.iterdir()) if os.path.isdir(path) else [path]):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


class FitProgress(TypedDict):
    """The steps of two checkpoints, and for each validation its metric and epoch."""

    latest: int
    best: int | None
    selection_metrics: list[float]
    epochs: list[int]
    seconds: list[float]
    finished: bool


class Workspace:
    """`progress.json` names the checkpoints that are whole. It is replaced in one step.

    A run may fit several models. `fit` is the number of the one in hand.
    """

    def __init__(self, scratch: Path, output: Path) -> None:
        self.output = output
        self.scratch = scratch
        self.checkpoints = scratch.with_name("checkpoints")
        self.record = scratch.with_name("progress.json")
        self.identity: Settings = {}
        self.fit = 0
        self.fits: dict[str, FitProgress] = {}

    @property
    def progress(self) -> FitProgress | None:
        return self.fits.get(str(self.fit))

    def begin(self, identity: Settings, resume: bool, overwrite: bool) -> None:
        """Go on with the unfinished run if it has this `identity`: the same data and settings.

        A different one is given up only with `overwrite`, and never with `resume`.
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
        """Where the `Trainer` writes, so that a kill in mid-write spoils no checkpoint in use."""
        return self.scratch / "incoming"

    def checkpoint(self, step: int | None) -> Path:
        return self.checkpoints / f"{self.fit}-{step}"

    def keep(self, written: Path, progress: FitProgress) -> None:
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

    def discard(self) -> None:
        self.record.unlink(missing_ok=True)
        shutil.rmtree(self.checkpoints, ignore_errors=True)


@contextmanager
def open_workspace(output: OutputFolder) -> Iterator[Workspace]:
    """Afterwards the folder is gone, unless the run was cut short and has a checkpoint."""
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
