"""Making outputs appear whole or not at all."""

import os
import shutil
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
        (scratch / output.name).replace(output.resolve())


def publish_folder(finished: Path, output: Path) -> None:
    """Move a finished folder into place. The one that it replaces stays until that has worked."""
    # safetensors writes files that only their owner can read, which a server's user could not open.
    for file in finished.iterdir():
        if file.is_file():
            file.chmod(finished.stat().st_mode & 0o666)
    target = output.resolve()
    if not target.exists():
        finished.rename(target)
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
