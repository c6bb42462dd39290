"""The frozen layers' output for each row, kept in a file of 16-bit numbers.

A row holds only its place in that file, so that later map steps do not copy the states.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn

STATES = "lower_states"  # the column, and the model's argument
BYTES_PER_NUMBER = 2  # float16


class Place(TypedDict):
    """Where one row's states are: the file, the offset in bytes, and their shape."""

    file: str
    start: int
    tokens: int
    size: int


def append_states(path: Path, texts: Sequence[Tensor]) -> list[Place]:
    """Append each text's lower states, `[tokens, size]`, to a file as 16-bit floats.

    Returns:
        For each text the file, the offset and the shape by which to read them back.
    """
    places = []
    with path.open("ab") as file:
        for states in texts:
            tokens, size = states.shape
            places.append(Place(file=str(path), start=file.tell(), tokens=tokens, size=size))
            file.write(states.half().numpy().tobytes())
    return places


def read_states(places: Sequence[Place]) -> Tensor:
    """Read texts' lower states from disk into `[batch, tokens, size]`, padded with zeros.

    Each of the `places` gives one text's file, offset and shape.
    """
    texts = []
    for place in places:
        count = place["tokens"] * place["size"]
        numbers = np.fromfile(place["file"], np.float16, count, offset=place["start"])
        texts.append(torch.from_numpy(numbers).view(place["tokens"], place["size"]))
    return nn.utils.rnn.pad_sequence(texts, batch_first=True)
