"""Check that the file or folder that a user asks for may be written, and put it in place.

Its path is resolved once, so that the path that is checked is the path that is written.
"""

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
from hf_agn.atomic.replacing import INNER_WORK_FOLDER, REPLACED, replace_file, replace_folder
from hf_agn.atomic.scratch import locked_scratch, release_mapped_files, work_folder_beside
from hf_agn.errors import InputError, listing

# What operating systems, Python and hf-agn itself put into a folder. It does not count as content.
IGNORED_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__", INNER_WORK_FOLDER}
ASK_TO_OVERWRITE = "Give another --output, or pass --overwrite to replace it."


def resolved(path: str | os.PathLike[str]) -> Path:
    """Return the absolute path, with `~` expanded and symbolic links followed."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def require_outside(output: str | os.PathLike[str], source: Path) -> None:
    """Raise an error if the output path is `source` or lies inside it. `source` must not change."""
    if resolved(output).is_relative_to(resolved(source)):
        raise InputError(f"{source} is never changed. Give an --output outside it.")


def _file_signature(path: Path) -> tuple[int, int, int]:
    """Return a file's inode, size and modification time, which show whether it was changed."""
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


class Output:
    """The base of `OutputFile` and `OutputFolder`: locks an output, and notices changes to it.

    Attributes:
        name: The path as the user gave it, for messages.
        path: The resolved path, which is what will be written.
    """

    def __init__(self, given: str | os.PathLike[str]) -> None:
        self.name = os.fspath(given)
        self.path = resolved(given)
        self._checked_state = self._state()

    def _state(self) -> object:
        """Return a value that changes whenever something writes to the output."""
        return _file_signature(self.path) if self.path.exists() else None

    @property
    def work_folder(self) -> Path:
        """The hidden folder that holds this output's lock and its unfinished files."""
        return work_folder_beside(self.path)

    def _check_writable(self) -> None:
        """Refuse an output that exists and is read-only."""
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise InputError(f"{self.name} is read-only. Give another --output.")

    @contextmanager
    def claimed(self) -> Iterator[Path]:
        """Lock the output against other runs, and yield an empty scratch folder to build it in."""
        with locked_scratch(self.work_folder, self.name) as scratch:
            if self._state() != self._checked_state:
                raise InputError(f"Something else has just written {self.name}. Run this again.")
            yield scratch

    def _require_unchanged(self, finished: Path) -> None:
        """Raise an error if another process has changed the output path since this run checked it.

        So that neither is lost, this run's result, `finished`, is first moved to a name like
        `model-2`.
        """
        if self._state() == self._checked_state:
            return
        names = (f"{self.path.stem}-{number}{self.path.suffix}" for number in itertools.count(2))
        spare = next(p for p in map(self.work_folder.with_name, names) if not os.path.lexists(p))
        shutil.move(finished, spare)
        raise InputError(
            f"Something else changed {self.name} during this run, so it was left as it is. This "
            f"run's result is in {spare}."
        )


class OutputFile(Output):
    """An output file, checked on creation to be safe to write. Write it through `staged`.

    Args:
        given: The path as the user gave it.
        overwrite: Whether an existing file may be replaced.
        source: The input, which is never replaced. `-` is standard input.
    """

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
        """Return whether the output is the same file as `source`, under whatever name."""
        with suppress(OSError):  # Standard input may be no file at all.
            read = os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.stat()
            return os.path.samestat(read, self.path.stat())
        return False

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a temporary path to write to, which replaces the output if the block succeeds."""
        with self.claimed() as scratch:
            finished = scratch / Path(self.name).name
            yield finished
            self._require_unchanged(finished)
            replace_file(finished, self.path)


class OutputFolder(Output):
    """An output folder, checked on creation to be safe to write.

    Build its content in the scratch folder from `claimed`, and then call `publish`.

    Args:
        given: The path as the user gave it.
        overwrite: Whether a model or an export that hf-agn wrote may be replaced. Without it the
            folder must be new or empty. Other files are never replaced.
        inputs: What the run reads. Those that are paths must not lie in the folder.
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
        """Refuse an output that is or holds an input, the current folder or the home folder."""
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
        """Return the sorted names in the folder, without those that the system adds."""
        if not self.path.is_dir():
            return []
        ignored = (IGNORED_NAMES | {"lost+found"}) if os.path.ismount(self.path) else IGNORED_NAMES
        return sorted(set(os.listdir(self.path)) - ignored)

    def _files(self) -> list[str]:
        """Return the sorted relative paths in the folder.

        A subfolder is listed as `name/`. Only an export's own are listed file by file.
        """
        files: list[str] = []
        waiting = [self.path / name for name in self._entries()]
        while waiting:
            path = waiting.pop()
            is_folder = path.is_dir() and not path.is_symlink()
            if is_folder and path.name in ("fallback", "onnx"):
                waiting += (inner for inner in path.iterdir() if inner.name not in IGNORED_NAMES)
            else:
                files.append(path.relative_to(self.path).as_posix() + ("/" if is_folder else ""))
        return sorted(files)

    def _foreign_files(self) -> list[str]:
        """Return the paths in the folder that hf-agn did not write."""
        files = self._files()
        # After a kill between the old config and the new one, the folder has neither.
        if (self.path / INNER_WORK_FOLDER / REPLACED).exists():
            own = own_files([*files, CONFIG]) | own_files([*files, MANIFEST])
        else:
            own = own_files(files) if holds_own_model(self.path) else set()
        if is_foreign_card(self.path / CARD_FILE):
            own.discard(CARD_FILE)
        return [name for name in files if name not in own]

    def _state(self) -> object:
        """Return the inode, size and modification time of each output file, to detect changes."""
        if self.path.is_file():
            return _file_signature(self.path)
        return {name: _file_signature(self.path / name) for name in self._files()}

    @property
    def work_folder(self) -> Path:
        """The hidden folder that holds this output's lock and its unfinished files.

        It lies beside the output, or inside it if the parent is read-only or the output is a mount
        point. A mount point cannot be renamed, and is often all that outlasts a run.
        """
        is_fixed = os.path.ismount(self.path) or not os.access(self.path.parent, os.W_OK)
        if is_fixed and self.path.is_dir():
            return self.path / INNER_WORK_FOLDER
        return work_folder_beside(self.path)

    def publish(self, finished: Path) -> None:
        """Move the newly built folder `finished` to the output path, in place of any old content.

        Raise an error if another process has changed the output since this run checked it.
        """
        release_mapped_files()
        self._require_unchanged(finished)
        replace_folder(finished, self.path, self._entries())
