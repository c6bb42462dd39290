"""`Dataset.map` in worker processes, with a cache that cannot go stale."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import torch
from datasets import Dataset

from hf_agn.utils.progress import map_batches


@functools.cache
def _code_digest() -> bytes:
    """A cache that another version of the code wrote may mean something else."""
    package = Path(__file__).parents[1]
    folders = ("models", "statistics", "tokenization", "data")
    sources = sorted(path for folder in folders for path in package.glob(f"{folder}/*.py"))
    return hashlib.blake2b(b"".join(map(Path.read_bytes, sources))).digest()


def map_rows(
    dataset: Dataset,
    function: Callable[..., object],
    *,
    depends_on: tuple[object, ...],
    num_proc: int | None,
    desc: str,
    batch_size: int | None,
    **options: object,
) -> Dataset:
    """Map batches. `depends_on` names everything, other than the rows, that shapes the result."""
    parent = os.getpid()

    def run(*batch: object) -> object:
        if os.getpid() != parent:  # A forked process hangs on its parent's pool of threads.
            torch.set_num_threads(1)
        return function(*batch)

    described = repr((dataset._fingerprint, desc, depends_on)).encode()
    workers = min(num_proc or 1, len(dataset))
    return map_batches(
        dataset,
        run,
        desc,
        batch_size,
        num_proc=workers if workers > 1 else None,
        new_fingerprint=hashlib.blake2b(_code_digest() + described, digest_size=16).hexdigest(),
        **options,
    )
