"""Lock and clean up the hidden folder in which an output is built.

It may hold users' texts, so only its owner can read it.
"""

import gc
import shutil
import tempfile
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hf_agn.errors import InputError

SUFFIX = ".unfinished"
LOCK = "lock"
SCRATCH = "scratch"
# Long enough for another run to finish clearing the folder. Set by hand, not tuned.
LOCK_TIMEOUT_SECONDS = 1


def release_mapped_files(error: BaseException | None = None) -> None:
    """Collect garbage, so that memory-mapped datasets and weights no longer in use are closed.

    Windows neither deletes nor moves a mapped file. The local variables in the traceback of `error`
    are cleared first, since they too keep files mapped.
    """
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__
    gc.collect()


def _clear(folder: Path, lock: FileLock) -> None:
    """Delete `folder`'s `scratch` subfolder, release the lock, and remove `folder` if empty."""
    shutil.rmtree(folder / SCRATCH, ignore_errors=True)
    with suppress(OSError):  # Windows deletes the lock's file only when it is released.
        (folder / LOCK).unlink()
    lock.release()
    with suppress(OSError):
        folder.rmdir()


def clear_abandoned(parent: Path) -> None:
    """Remove the scratch files that killed runs left in `parent`. Their checkpoints stay."""
    for folder in parent.glob(f".*{SUFFIX}"):
        with suppress(OSError):  # Its run is alive, or it is another user's.
            if not folder.is_symlink() and (folder / LOCK).is_file():
                lock = FileLock(folder / LOCK, blocking=False)
                lock.acquire()
                _clear(folder, lock)


def _acquire(folder: Path, output: str, wait: bool) -> FileLock:
    """Create and lock `folder`, with an empty `scratch` subfolder in it, and return the lock.

    If another run holds the lock, wait if `wait` is set, or else raise an error that names
    `output`.
    """
    lock = FileLock(folder / LOCK, timeout=-1 if wait else LOCK_TIMEOUT_SECONDS)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        clear_abandoned(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        lock.acquire()
        shutil.rmtree(folder / SCRATCH, ignore_errors=True)
        (folder / SCRATCH).mkdir(mode=0o700)
    except Timeout as error:
        raise InputError(
            f"Another run is writing {output}. Wait for it, or give another --output."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder.parent}: {error.strerror}. Give another --output."
        ) from error
    with suppress(OSError):  # Some file systems have no permissions.
        folder.chmod(folder.stat().st_mode & ~0o077)
    return lock


@contextmanager
def locked_scratch(folder: Path, output: str, wait: bool = False) -> Iterator[Path]:
    """Lock a work folder, and yield an empty, private scratch folder that is removed afterwards.

    Args:
        folder: The work folder. It is created if need be.
        output: The name of what is being built, for messages.
        wait: Whether to wait for another run that holds the lock, and not raise an `InputError`.
    """
    lock = _acquire(folder, output, wait)
    try:
        yield folder / SCRATCH
    except BaseException as error:
        release_mapped_files(error)
        raise
    finally:
        _clear(folder, lock)


def work_folder_beside(output: Path) -> Path:
    """Return the hidden folder in which an output is built: `.model.unfinished` for `model`.

    It lies next to the output, and so on the same file system, where a rename is atomic.
    """
    return output.with_name(f".{output.name}{SUFFIX}")


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a private temporary folder. If this process is killed, a later run removes it."""
    folder = work_folder_beside(Path(tempfile.gettempdir(), f"hf-agn-{uuid.uuid4().hex}"))
    with locked_scratch(folder, "temporary files") as scratch:
        yield scratch
        release_mapped_files()
