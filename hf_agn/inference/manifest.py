"""`export.json`, which says what an exported folder holds. See `docs/reference/format.md`."""

import dataclasses
import hashlib
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from tokenizers import Tokenizer

from hf_agn.atomic.own_files import CONFIG, MANIFEST
from hf_agn.errors import InputError, first_line
from hf_agn.task import StoredTask, Task, kind_for
from hf_agn.task.stored import invalid_field, parse_field
from hf_agn.tokenization.cleaning import mend_cleaning

EXPORT_FORMAT_VERSION = 3
GRAPH = "onnx/model.onnx"
GRAPH_BEFORE_VERSION_3 = "model.onnx"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
FALLBACK = "fallback"
TERM_TABLE = "term_table.safetensors"
# Which texts may share a batch without changing each other's scores. With "packed" any may, and
# padding costs the graph little.
BATCHINGS = ("packed", "any", "equal_lengths", "none")
# The order in which released versions wrote the keys. A field that is not listed comes last.
KEY_ORDER = (
    *("format_version", "network", "label_names", "thresholds", "text_columns", "text_pair_column"),
    *("label_column", "max_tokens", "token_limit", "split_special_tokens", "html_to_text", "int8"),
    *("tolerance", "fall_back_below", "batching", "has_rare_terms"),
)


def damaged(path: Path, cause: str) -> InputError:
    """Return the error for a damaged file of an export."""
    return InputError(f"{path} is damaged: {cause}. Copy the export again, or export it anew.")


def _digest(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(kw_only=True)
class Manifest(StoredTask):
    """The fields of `export.json`: the task, and how to run the export's files."""

    network: str
    label_names: list[str]
    thresholds: list[float] | None
    max_tokens: int
    token_limit: int
    split_special_tokens: bool
    tail_tokens: int = 0  # how many of `max_tokens` come from the end of a longer text
    int8: bool = False
    tolerance: float = 0.0  # the largest difference from the original's scores that was measured
    fall_back_below: float | None = None  # the confidence under which a cascade falls back
    batching: str = "any"
    has_rare_terms: bool = True  # in it or in its fallback
    has_term_table: bool = False
    compiled_tokenizer: bool = False  # whether the compiled tokenizer passed its check
    sha256: dict[str, str] = field(default_factory=dict)
    token_counts: dict[str, int] = field(default_factory=dict)  # by id, for `drift`
    # For each label, its rows' terms as "key:count key:count". They tell rows that were trained on.
    label_counts: dict[str, str] | None = None
    operators: list[str] | None = None  # the graph's, beyond ONNX's default set

    @property
    def graph(self) -> str:
        """The path of the graph in the export's folder."""
        return GRAPH_BEFORE_VERSION_3 if GRAPH_BEFORE_VERSION_3 in self.sha256 else GRAPH

    @property
    def task(self) -> Task:
        """The export's labels, columns and policy. It is multi-label if it has label thresholds."""
        kind = kind_for(self.thresholds is not None)
        stored = {name: getattr(self, name) for name in StoredTask.__annotations__}
        return Task.from_stored(self.label_names, kind, self.thresholds, stored)

    @property
    def file_names(self) -> list[str]:
        """The export's files, apart from the manifest, any fallback and other runtimes' configs."""
        return [self.graph, TOKENIZER, *([TERM_TABLE] if self.has_term_table else [])]

    def to_json(self) -> str:
        """Return the text of `export.json`, in today's format."""
        content = {"format_version": EXPORT_FORMAT_VERSION, **dataclasses.asdict(self)}
        return json.dumps(dict.fromkeys(KEY_ORDER) | content, indent=2) + "\n"

    def save(self, folder: Path) -> None:
        """Record the SHA-256 of the export's files in `folder`, and write `export.json` there."""
        self.sha256 = {name: _digest(folder / name) for name in self.file_names}
        (folder / MANIFEST).write_text(self.to_json(), encoding="utf-8")

    def _check(self) -> Task:
        """Return the task, or raise a `ValueError` for a field of the wrong type or range."""
        for declared in dataclasses.fields(self):
            parse_field(declared.name, getattr(self, declared.name), declared.type)
        is_in_range = {
            "thresholds": self.thresholds is None or len(self.thresholds) == len(self.label_names),
            "token_limit": 0 < self.token_limit < 2**31,  # the largest 32-bit integer
            "max_tokens": 0 < self.max_tokens <= self.token_limit,
            "batching": self.batching in BATCHINGS,
            "token_counts": all(map(str.isdecimal, self.token_counts)),
        }
        for name, holds in is_in_range.items():
            if not holds:
                raise invalid_field(name)
        return self.task  # Building it checks the policy and the baseline.

    @classmethod
    def from_json(cls, text: bytes, folder: Path) -> tuple[Self, int]:
        """Return the checked manifest and its format version. `folder` is only for messages."""
        path = folder / MANIFEST
        try:
            content = json.loads(text)
            if (version := content.pop("format_version")) > EXPORT_FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}. Upgrade hf-agn to open it.")
            manifest = cls(**content)
            manifest._check()
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise damaged(path, first_line(error)) from error
        return manifest, version

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a folder's manifest, and check that its files are those that were exported."""
        try:
            manifest, version = cls.from_json((folder / MANIFEST).read_bytes(), folder)
        except FileNotFoundError as error:
            raise damaged(folder, f"it has no {MANIFEST}") from error
        for name in manifest.file_names:
            if not (folder / name).is_file():
                raise damaged(folder, f"it has no {name}")
            if _digest(folder / name) != manifest.sha256.get(name):
                raise damaged(folder / name, "it is not the file that was exported")
        graph = folder / manifest.graph
        if version == 1 and manifest.int8 and b"DynamicQuantize" in graph.read_bytes():
            manifest.batching = "none"  # Its graph takes one scale for a whole batch.
        return manifest


class ExportFiles(NamedTuple):
    """An export's files in memory. A scorer is built from these alone, and needs no folder."""

    folder: Path  # for messages
    manifest: Manifest
    contents: dict[str, bytes]

    @classmethod
    def read(cls, folder: Path, manifest: Manifest) -> Self:
        """Read the files that a manifest names."""
        contents = {name: (folder / name).read_bytes() for name in manifest.file_names}
        return cls(folder, manifest, contents)


def files_of(folder: Path) -> list[Path]:
    """Return the paths of the files that an export needs, and those of a cascade's fallback."""
    manifest = Manifest.read(folder)
    own = [folder / name for name in (MANIFEST, *manifest.file_names)]
    own += [folder / name for name in (CONFIG, TOKENIZER_CONFIG) if (folder / name).is_file()]
    is_cascade = manifest.fall_back_below is not None
    return own + (files_of(folder / FALLBACK) if is_cascade else [])


def _mend_cleaning(folder: Path) -> bool:
    """Fix an export's tokenizer in place if it has the faulty e-mail cleaning of version 0.2.0.

    Any fallback is fixed too. Scores may change, so the policy loses its accuracy guarantee.
    Returns whether anything was fixed.
    """
    manifest = Manifest.read(folder)
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    was_faulty = mend_cleaning(tokenizer)
    if was_faulty:
        tokenizer.save(str(folder / TOKENIZER), pretty=False)
    if manifest.fall_back_below is not None:
        was_faulty |= _mend_cleaning(folder / FALLBACK)
    if was_faulty:
        manifest.policy = manifest.task.without_promise().stored()["policy"]
        manifest.save(folder)
    return was_faulty


def copy_export(folder: Path, target: Path) -> None:
    """Copy the files that an export needs, and no others, from `folder` to `target`.

    If its tokenizer has the faulty e-mail cleaning of version 0.2.0, the copy gets today's rules.
    """
    for path in files_of(folder):
        copy = target / path.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    _mend_cleaning(target)
