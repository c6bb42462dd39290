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
    """Return a hash of the package's source files.

    It is part of the cache's key, so that no other version's cache is reused.
    """
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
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
    """Return `dataset.map(function)` over batches, cached under a key from `depends_on`.

    Args:
        dataset: The rows.
        function: Maps a batch of columns to new columns.
        depends_on: Everything, other than the rows, that shapes the result. Its `repr` is hashed.
        num_proc: The number of worker processes, or `None` to stay in this one.
        desc: The progress bar's title, which is also part of the key.
        batch_size: The rows in a batch.
        **options: Further arguments of `Dataset.map`.
    """
    parent = os.getpid()

    def run(*batch: object) -> object:
        """Call the function on a batch, with one thread in a forked worker."""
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
