"""Making outputs appear whole or not at all."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hf_agn.errors import InputError


def check_output_folder(output: Path, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse to replace anything unasked, or anything that the run itself stands on."""
    if not output.exists():
        return
    if not output.is_dir():
        raise InputError(f"{output} is a file. Give a folder for --output.")
    needed = {Path.cwd(): "the current folder", Path.home(): "the home folder"}
    paths = (Path(item).expanduser() for item in inputs if isinstance(item, str | os.PathLike))
    needed |= {path: f"the input {path}" for path in paths if path.exists()}
    for path, what in needed.items():
        if path.resolve().is_relative_to(output.resolve()):
            raise InputError(
                f"Saving to {output} would replace {what}. Give a new folder for --output."
            )
    if not overwrite and any(output.iterdir()):
        raise InputError(
            f"{output} already exists. Give another --output, or pass --overwrite to replace it."
        )


@contextmanager
def scratch_beside(output: Path) -> Iterator[Path]:
    """A temporary folder on the output's file system, from which a rename is atomic."""
    target = output.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.unfinished-", dir=target.parent))
    except OSError as error:
        raise InputError(
            f"Cannot write to {target.parent}: {error.strerror}. Give another --output."
        ) from error
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def staged_file(output: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `output` if all goes well."""
    with scratch_beside(output) as scratch:
        yield scratch / output.name
        flush_to_disk([scratch / output.name])
        (scratch / output.name).replace(output.resolve())


@contextmanager
def staged_folder(output: Path, overwrite: bool) -> Iterator[Path]:
    """A folder to fill, which takes the place of `output` if all goes well."""
    with scratch_beside(output) as scratch:
        (scratch / "finished").mkdir()
        yield scratch / "finished"
        check_output_folder(output, overwrite)  # Something may have been put there meanwhile.
        publish_folder(scratch / "finished", output)


def flush_to_disk(paths: Iterable[Path]) -> None:
    """Without this, a power cut soon after a rename can leave the new name on empty files."""
    for path in paths:
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system and the file system can."""
    if sys.platform not in ("linux", "darwin"):
        return False
    library, swap, here = ctypes.CDLL(None), 2, -100
    if hasattr(library, "renameat2"):
        return bool(library.renameat2(here, bytes(first), here, bytes(second), swap) == 0)
    if hasattr(library, "renamex_np"):
        return bool(library.renamex_np(bytes(first), bytes(second), swap) == 0)
    return False


def publish_folder(finished: Path, output: Path) -> None:
    """Move a finished folder into place. The one that it replaces stays until that has worked."""
    # safetensors writes files that only their owner can read, which a server's user could not open.
    for file in finished.rglob("*"):
        if file.is_file():
            file.chmod(finished.stat().st_mode & 0o666)
    flush_to_disk(finished.rglob("*"))
    target = output.resolve()
    if not target.exists():
        finished.rename(target)
        return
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
