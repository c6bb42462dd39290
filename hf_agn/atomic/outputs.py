"""The file or folder that a user asks for. Its path is resolved once, and that path is checked."""

import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hf_agn.atomic.own_files import (
    CARD_FILE,
    CONFIG,
    MANIFEST,
    holds_own_model,
    is_foreign_card,
    own_files,
)
from hf_agn.atomic.replacing import INSIDE, REPLACED, replace_file, replace_folder
from hf_agn.atomic.scratch import beside, locked_scratch, release_mapped_files
from hf_agn.errors import InputError, listing

# What systems put into a folder unasked.
CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__", INSIDE}
ASK_TO_OVERWRITE = "Give another --output, or pass --overwrite to replace it."


def resolved(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def require_outside(output: str | os.PathLike[str], source: Path) -> None:
    if resolved(output).is_relative_to(resolved(source)):
        raise InputError(f"{source} is never changed. Give an --output outside it.")


def _version(path: Path) -> tuple[int, int, int]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


class Output:
    """`name` is as the user gave it, and `path` is what will be written."""

    def __init__(self, given: str | os.PathLike[str]) -> None:
        self.name = os.fspath(given)
        self.path = resolved(given)
        self._as_checked = self._state()

    def _state(self) -> object:
        return _version(self.path) if self.path.exists() else None

    @property
    def work_folder(self) -> Path:
        return beside(self.path)

    def _check_writable(self) -> None:
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise InputError(f"{self.name} is read-only. Give another --output.")

    @contextmanager
    def claimed(self) -> Iterator[Path]:
        """Keep other runs from writing this output, and yield a scratch folder to build it in."""
        with locked_scratch(self.work_folder, self.name) as scratch:
            if self._state() != self._as_checked:
                raise InputError(f"Something else has just written {self.name}. Run this again.")
            yield scratch

    def _require_unchanged(self, finished: Path) -> None:
        """If something else wrote the output meanwhile, keep both that and `finished`."""
        if self._state() == self._as_checked:
            return
        names = (f"{self.path.stem}-{number}{self.path.suffix}" for number in itertools.count(2))
        spare = next(p for p in map(self.work_folder.with_name, names) if not os.path.lexists(p))
        shutil.move(finished, spare)
        raise InputError(
            f"Something else changed {self.name} during this run, so it was left as it is. This "
            f"run's result is in {spare}."
        )


class OutputFile(Output):
    """A file that may be written. `source` is the input, or `-` for standard input."""

    def __init__(
        self, given: str | os.PathLike[str], overwrite: bool, source: Path | None = None
    ) -> None:
        super().__init__(given)
        if not self.path.exists():
            return
        if not self.path.is_file():
            raise InputError(f"{self.name} is not a file. Give another --output.")
        if source is not None and self._is_read_from(source):
            raise InputError(f"{self.name} is the input. Give another --output.")
        if not overwrite:
            raise InputError(f"{self.name} already exists. {ASK_TO_OVERWRITE}")
        self._check_writable()

    def _is_read_from(self, source: Path) -> bool:
        with suppress(OSError):  # Standard input may be no file at all.
            read = os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.stat()
            return os.path.samestat(read, self.path.stat())
        return False

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A path to write to, which takes the output's place if all goes well."""
        with self.claimed() as scratch:
            finished = scratch / Path(self.name).name
            yield finished
            self._require_unchanged(finished)
            replace_file(finished, self.path)


class OutputFolder(Output):
    """A folder that may be written: a new or empty one, or with `overwrite` one of hf-agn's own.

    `inputs` are what the run reads. Those that are paths must not lie in the folder.
    """

    def __init__(
        self, given: str | os.PathLike[str], overwrite: bool, inputs: Iterable[object] = ()
    ) -> None:
        super().__init__(given)
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.name} is a file. Give a folder for --output.")
        self._protect_inputs(inputs)
        if foreign := self._foreign_files():
            raise InputError(
                f"{self.name} already exists, with files that hf-agn did not write: "
                f"{listing(foreign)}. Not even --overwrite replaces those. Move them, or give "
                "another --output."
            )
        if self._entries() and not overwrite:
            raise InputError(f"{self.name} already exists. {ASK_TO_OVERWRITE}")
        self._check_writable()

    def _protect_inputs(self, inputs: Iterable[object]) -> None:
        """Refuse to replace anything that the run itself stands on."""
        needed = {Path.cwd(): "the current folder", Path.home(): "the home folder"}
        paths = (Path(item).expanduser() for item in inputs if isinstance(item, str | os.PathLike))
        needed |= {path: f"the input {path}" for path in paths if os.path.exists(path)}
        for path, what in needed.items():
            real = resolved(path)
            if self.path.exists() and any(map(self.path.samefile, (real, *real.parents))):
                raise InputError(
                    f"Saving to {self.name} would replace {what}. Give a new folder for --output."
                )

    def _entries(self) -> list[str]:
        if not self.path.is_dir():
            return []
        ignored = (CLUTTER | {"lost+found"}) if os.path.ismount(self.path) else CLUTTER
        return sorted(set(os.listdir(self.path)) - ignored)

    def _files(self) -> list[str]:
        """The paths in the folder. Of its subfolders, only a cascade's fallback is looked into."""
        files, waiting = [], [self.path / name for name in self._entries()]
        while waiting:
            path = waiting.pop()
            is_folder = path.is_dir() and not path.is_symlink()
            if is_folder and path.name == "fallback":
                waiting += (inner for inner in path.iterdir() if inner.name not in CLUTTER)
            else:
                files.append(path.relative_to(self.path).as_posix() + ("/" if is_folder else ""))
        return sorted(files)

    def _foreign_files(self) -> list[str]:
        files = self._files()
        if (self.path / INSIDE / REPLACED).exists():  # A kill came between the old and new config.
            own = own_files([*files, CONFIG, MANIFEST])
        else:
            own = own_files(files) if holds_own_model(self.path) else set()
        if is_foreign_card(self.path / CARD_FILE):
            own.discard(CARD_FILE)
        return [name for name in files if name not in own]

    def _state(self) -> object:
        if self.path.is_file():
            return _version(self.path)
        return {name: _version(self.path / name) for name in self._files()}

    @property
    def work_folder(self) -> Path:
        """Inside a mount point, which cannot be renamed and is often all that outlasts a run."""
        is_fixed = os.path.ismount(self.path) or not os.access(self.path.parent, os.W_OK)
        return self.path / INSIDE if is_fixed and self.path.is_dir() else beside(self.path)

    def publish(self, finished: Path) -> None:
        """Put a folder that was built in the claimed scratch folder in the output's place."""
        release_mapped_files()
        self._require_unchanged(finished)
        replace_folder(finished, self.path, self._entries())
