"""Cutting a batch down to the tokens that a model reads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .configuration_base import BaseConfig


class Window(NamedTuple):
    """The input positions of the tokens that each row keeps, in order and padded on the right."""

    positions: Tensor  # [batch, width]
    mask: Tensor  # [batch, width], False on padding

    def take(self, values: Tensor) -> Tensor:
        """Return the window's positions of `values`, `[batch, tokens, ...]`, zero on padding."""
        trailing = (1,) * (values.dim() - 2)
        index = self.positions.view(*self.positions.shape, *trailing)
        taken = values.gather(1, index.expand(-1, -1, *values.shape[2:]))
        return taken * self.mask.view(*self.mask.shape, *trailing)

    def restore(self, vectors: Tensor, input_length: int) -> Tensor:
        """Put the window's vectors back where their tokens stood in the uncut input.

        `[batch, width, size]` becomes `[batch, input_length, size]`, with zeros elsewhere.
        """
        batch, _, size = vectors.shape
        index = torch.where(self.mask, self.positions, input_length)
        restored = vectors.new_zeros(batch, input_length + 1, size)
        return restored.scatter(1, index[..., None].expand(-1, -1, size), vectors)[:, :-1]


class Tokens(NamedTuple):
    """A batch as the networks read it: cut to its window and padded on the right."""

    ids: Tensor
    type_ids: Tensor | None
    window: Window
    second: Tensor | None = None  # True on the second text of a pair

    @property
    def mask(self) -> Tensor:
        """`[batch, width]`, False on padding."""
        return self.window.mask


def _in_second_text(ids: Tensor, mask: Tensor, separator: int) -> Tensor:
    """Return a mask of the tokens after each row's first separator: a pair's second text."""
    separators = ((ids == separator) & mask).long()
    return mask & (separators.cumsum(1) > separators)


def cut_window(mask: Tensor, limit: int, keep_last: int, second: Tensor | None = None) -> Window:
    """Return the positions and mask of the tokens left when rows are truncated to `limit`.

    A row keeps its first tokens and its closing ones. The texts of a pair share the room: the
    longer one is cut first, and the separator stays.

    Args:
        mask: `[batch, tokens]`, False on padding.
        limit: The most tokens that a row keeps in all.
        keep_last: How many closing tokens, such as `[SEP]`, are always kept.
        second: True on the tokens of a pair's second text.
    """
    batch, length = mask.shape
    # While a graph is traced, sizes are tensors.
    width = length.clamp(max=limit) if isinstance(length, Tensor) else torch.sym_min(length, limit)
    rank = mask.long().cumsum(1) - 1
    total = mask.sum(1, keepdim=True)
    place = rank  # among the tokens that are kept
    if second is not None:
        after = second.sum(1, keepdim=True)
        before = (total - after) * (after > 0)
        room = before.minimum((limit - after).clamp(min=limit // 2))
        dropped = (rank >= room - 1) & (rank < before - 1)
        place = rank - (before - room) * (rank >= before - 1)
        mask = mask & ~dropped
    kept = mask & ((place < limit - keep_last) | (rank >= total - keep_last))
    slots = torch.where(kept, kept.long().cumsum(1) - 1, width)
    columns = torch.arange(length, device=mask.device)
    positions = slots.new_zeros(batch, width + 1).scatter(1, slots, columns.expand(batch, -1))
    return Window(positions[:, :width], columns[:width] < kept.sum(1, keepdim=True))


def read_tokens(
    input_ids: Tensor,
    attention_mask: Tensor | None,
    token_type_ids: Tensor | None = None,
    *,
    limit: int,
    keep_last: int,
    separator: int | None = None,
) -> Tokens:
    """Return a tokenizer's output cut to `limit` tokens and padded on the right.

    Args:
        input_ids: `[batch, tokens]`, of any length and padded on either side.
        attention_mask: 0 on padding. With `None`, every token is real.
        token_type_ids: The segment ids, which are cut in the same way.
        limit: The most tokens that a row keeps.
        keep_last: How many closing tokens, such as `[SEP]`, are always kept.
        separator: The id of the token between the texts of a pair.
    """

    def widened(values: Tensor) -> Tensor:
        """Return the values as integers, with at least one column."""
        # A tokenizer without special tokens turns "" into a float tensor with no columns.
        return nn.functional.pad(values.long(), (0, 1)) if values.shape[1] == 0 else values.long()

    ids = widened(input_ids)
    mask = widened(torch.ones_like(input_ids) if attention_mask is None else attention_mask).bool()
    second = None if separator is None else _in_second_text(ids, mask, separator)
    window = cut_window(mask, limit, keep_last, second)
    type_ids = None if token_type_ids is None else window.take(widened(token_type_ids))
    second = None if second is None else window.take(second.long()).bool()
    return Tokens(window.take(ids), type_ids, window, second)


def counted_tokens(config: BaseConfig, input_ids: Tensor, attention_mask: Tensor | None) -> Tokens:
    """Return a batch truncated to the tokens whose terms are counted, padded on the right.

    With a direct path, they may go past the network's window.
    """
    return read_tokens(
        input_ids,
        attention_mask,
        limit=config.token_limit,
        keep_last=config.closing_tokens,
        separator=config.separator_token_id,
    )


def window_within(config: BaseConfig, counted: Tokens) -> Window:
    """Return which of the tokens that the statistics read the network reads too."""
    keep_last = config.closing_tokens + config.tail_tokens
    return cut_window(counted.mask, config.max_tokens, keep_last, counted.second)


def network_tokens(
    config: BaseConfig,
    input_ids: Tensor,
    attention_mask: Tensor | None,
    token_type_ids: Tensor | None = None,
) -> Tokens:
    """Return the tokens that the network reads: a text's first ones, and any `tail_tokens`.

    The tail is the end of what the statistics read, so it is the same whether or not the tokenizer
    has truncated a longer text.
    """
    tokens = read_tokens(
        input_ids,
        attention_mask,
        token_type_ids,
        limit=config.token_limit if config.tail_tokens else config.max_tokens,
        keep_last=config.closing_tokens,
        separator=config.separator_token_id,
    )
    if not config.tail_tokens:
        return tokens
    window = window_within(config, tokens)
    return Tokens(
        window.take(tokens.ids),
        None if tokens.type_ids is None else window.take(tokens.type_ids),
        Window(window.take(tokens.window.positions), window.mask),
        None if tokens.second is None else window.take(tokens.second.long()).bool(),
    )
