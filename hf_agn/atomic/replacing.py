"""Move a finished file or folder into place, so that it appears whole or not at all."""

import ctypes
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hf_agn.atomic.own_files import CONFIG, MANIFEST
from hf_agn.atomic.scratch import SUFFIX, locked_scratch, work_folder_beside

# The work folder inside an output that cannot itself be renamed, and its part for the old files.
INNER_WORK_FOLDER = f".hf-agn{SUFFIX}"
REPLACED = "replaced"
# Linux's constants. The second is also macOS's RENAME_SWAP.
AT_FDCWD = -100
RENAME_EXCHANGE = 2
# What a rename of a mount point gives.
MOUNT_POINT_ERRORS = (errno.EBUSY, errno.EXDEV)


def flush_to_disk(paths: Iterable[Path]) -> None:
    """Call `fsync` on each of the paths that is a file.

    Without this, a power cut soon after a rename can leave the new name on empty files.
    """
    for path in paths:
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode and access lists of `old`, and its owner and group if allowed."""
    status = old.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copystat(old, new)
        os.utime(new)


def _inherit_permissions(finished: Path, target: Path) -> None:
    """Give each path in the new folder `finished` the permissions of its namesake in `target`.

    A file without one gets those of `target`'s config or manifest, and a folder those of `target`.
    """
    files = [path for path in finished.rglob("*") if path.is_file()]
    # safetensors writes files that only their owner can read, which a server's user could not open.
    for file in files:
        file.chmod(finished.stat().st_mode & 0o666)
    for path in (*finished.rglob("*"), finished):
        olds = [target / path.relative_to(finished)]
        olds += [target / CONFIG, target / MANIFEST] if path.is_file() else [target]
        if old := next(filter(Path.exists, olds), None):
            _copy_permissions(old, path)


def replace_file(finished: Path, target: Path) -> None:
    """Move `finished` to `target` atomically, keeping the permissions of any old file.

    A target that is a mount point cannot be renamed over, so it is overwritten by copying.
    """
    flush_to_disk([finished])
    if target.exists():
        _copy_permissions(target, finished)
    try:
        finished.replace(target)
    except OSError as error:
        if error.errno not in MOUNT_POINT_ERRORS:
            raise
        shutil.copyfile(finished, target)


@contextmanager
def staged_file(output: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `output` if the block succeeds.

    This is for files that hf-agn names itself: it always overwrites, and it waits for any other run
    that is writing the same file.
    """
    target = output.resolve()
    with locked_scratch(work_folder_beside(target), str(output), wait=True) as scratch:
        yield scratch / output.name
        replace_file(scratch / output.name, target)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders atomically. Return `False` if the system cannot, or the call fails."""
    if sys.platform not in ("linux", "darwin"):
        return False
    library = ctypes.CDLL(None)
    if hasattr(library, "renameat2"):
        return bool(
            library.renameat2(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), RENAME_EXCHANGE) == 0
        )
    if hasattr(library, "renamex_np"):
        return bool(library.renamex_np(bytes(first), bytes(second), RENAME_EXCHANGE) == 0)
    return False


def _swap(finished: Path, target: Path) -> None:
    """Replace the folder `target` with `finished`: atomically, or else by two renames.

    If the second rename fails, the old folder is put back.
    """
    if _exchange(finished, target):
        return
    # Outside the scratch folder, so that no clean-up can take the only copy with it.
    aside = Path(tempfile.mkdtemp(prefix=f"{target.name}.replaced-", dir=target.parent))
    try:
        target.rename(aside / target.name)
        finished.rename(target)
    finally:
        if not target.exists():
            (aside / target.name).rename(target)
        shutil.rmtree(aside, ignore_errors=True)


def _is_config_or_manifest(name: str) -> bool:
    """Return whether a file is the config or the manifest, without which a model cannot load."""
    return name in (CONFIG, MANIFEST)


def _replace_contents(finished: Path, target: Path, old_names: Iterable[str]) -> None:
    """Move the entries `old_names` out of `target`, and those of `finished` in, one by one.

    The old config leaves first and the new one comes last, so a mix of old and new files never
    loads. After an error, every move is undone.
    """
    inside = target / INNER_WORK_FOLDER
    old = inside / REPLACED
    new = inside / "new"
    inside.mkdir(mode=0o700, exist_ok=True)
    for left_over in (old, new):
        shutil.rmtree(left_over, ignore_errors=True)
    shutil.move(finished, new)
    old.mkdir()
    leaving = sorted(old_names, key=_is_config_or_manifest, reverse=True)
    arriving = sorted(os.listdir(new), key=_is_config_or_manifest)
    moves = [(target / name, old / name) for name in leaving]
    moves += [(new / name, target / name) for name in arriving]
    done = []
    try:
        for source, destination in moves:
            source.rename(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.rename(source)
        old.rmdir()
        shutil.rmtree(new)
        raise
    shutil.rmtree(old)
    new.rmdir()
    with suppress(OSError):  # It may be the run's own work folder.
        inside.rmdir()


def replace_folder(finished: Path, target: Path, old_names: Iterable[str]) -> None:
    """Move a finished folder into place. Any old one is kept until that has worked.

    A mount point cannot be renamed, so it gets the new files one by one.

    Args:
        finished: The new folder.
        target: Where it goes.
        old_names: The entries of `target` to remove, if the files go in one by one.
    """
    flush_to_disk(finished.rglob("*"))
    _inherit_permissions(finished, target)
    if not target.exists():
        finished.rename(target)
    elif finished.is_relative_to(target):
        _replace_contents(finished, target, old_names)
    else:
        try:
            _swap(finished, target)
        except OSError as error:
            if error.errno not in MOUNT_POINT_ERRORS:
                raise
            _replace_contents(finished, target, old_names)
