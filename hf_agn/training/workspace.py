"""The hidden folder beside an output in which a run works, and from which it can be resumed."""

import json
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hf_agn.errors import InputError, first_line, listing
from hf_agn.tables.staging import flush_to_disk, staged_file

logger = logging.getLogger(__name__)

# The libraries that write checkpoints each report a failed write in their own way.
FAILED_WRITE = re.compile(r"os error \d+|PytorchStreamWriter|unexpected pos \d+|iostream error")


class Workspace:
    """`progress.json` names the checkpoints that are whole. It is replaced in one step."""

    def __init__(self, folder: Path, output: Path) -> None:
        self.output = output
        self.scratch, self.checkpoints = folder / "scratch", folder / "checkpoints"
        self.record = folder / "progress.json"
        self.identity: dict[str, Any] = {}
        self.progress: dict[str, Any] | None = None

    def begin(self, identity: dict[str, Any], resume: bool) -> None:
        """`identity` holds whatever decides the result: the settings, and the data's digests."""
        self.identity = json.loads(json.dumps(identity))
        if not self.record.exists():
            if resume:
                logger.info("There is no unfinished run to resume, so this one starts afresh.")
        elif not resume:
            logger.warning(
                "An unfinished run for this output is replaced at this one's first checkpoint. To "
                "go on with it instead, stop now and add --resume."
            )
        else:
            earlier = json.loads(self.record.read_bytes())
            before, now = earlier["identity"], self.identity
            if changed := [key for key in before | now if before.get(key) != now.get(key)]:
                raise InputError(
                    f"The unfinished run cannot be resumed. These differ: {listing(changed)}. "
                    "Give the same data and settings, or leave out --resume to start afresh."
                )
            self.progress = earlier["progress"]
            logger.info(f"Resuming after step {earlier['progress']['latest']:,}.")

    @property
    def incoming(self) -> Path:
        """Where the `Trainer` writes, so that a kill in mid-write spoils no checkpoint in use."""
        return self.scratch / "incoming"

    def checkpoint(self, which: str) -> Path | None:
        """The `latest` or the `best` one."""
        return self.checkpoints / str(self.progress[which]) if self.progress else None

    def keep(self, written: Path, progress: dict[str, Any]) -> None:
        if self.progress is None:
            self.discard()
        flush_to_disk(written.iterdir())
        self.checkpoints.mkdir(exist_ok=True)
        target = self.checkpoints / str(progress["latest"])
        shutil.rmtree(target, ignore_errors=True)  # A kill may have left it there unrecorded.
        written.rename(target)
        with staged_file(self.record) as path:
            path.write_text(json.dumps({"identity": self.identity, "progress": progress}))
        self.progress = progress
        for folder in set(self.checkpoints.iterdir()) - {target, self.checkpoint("best")}:
            shutil.rmtree(folder)

    def discard(self) -> None:
        self.record.unlink(missing_ok=True)
        shutil.rmtree(self.checkpoints, ignore_errors=True)


def _lock(folder: Path, output: Path) -> FileLock:
    lock = FileLock(folder / "lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f"Another run is training {output}. Wait for it, or give another --output."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder.parent}: {error.strerror}. Give another --output."
        ) from error
    return lock


@contextmanager
def open_workspace(output: Path) -> Iterator[Workspace]:
    """Afterwards the folder is gone, unless the run was cut short and has a checkpoint."""
    target = output.resolve()
    folder = target.with_name(f".{target.name}.unfinished")
    lock, workspace = _lock(folder, output), Workspace(folder, target)
    try:
        shutil.rmtree(workspace.scratch, ignore_errors=True)
        workspace.scratch.mkdir()
        yield workspace
        workspace.discard()
    except Exception as error:
        if isinstance(error, OSError | InputError) or not FAILED_WRITE.search(str(error)):
            raise
        raise OSError(
            f"Cannot write in {folder.parent}, where the disk may be full: {first_line(error)}"
        ) from error
    finally:
        shutil.rmtree(workspace.scratch, ignore_errors=True)
        if not workspace.record.exists():
            shutil.rmtree(folder, ignore_errors=True)
        elif workspace.progress is not None:
            logger.info("To go on from the last checkpoint, repeat the command with --resume.")
        lock.release()
