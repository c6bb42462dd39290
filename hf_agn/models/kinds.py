"""What a network computes differently for single-label and for multi-label tasks.

`config.kind` is one of these objects. `hf_agn/task/kinds.py` has the steps that follow, from scores
to answers and metrics. The two are apart because this folder is copied into saved models, and
because an export is served without torch.
"""

import torch
from torch import Tensor, nn

MULTI_LABEL = "multi_label_classification"


class SingleLabel:
    """Each text has one label, so the labels compete in a softmax. Targets are label ids."""

    is_exclusive = True

    def scores(self, logits: Tensor) -> Tensor:
        """Turn `[..., labels]` logits into probabilities."""
        return logits.softmax(-1)

    def loss(
        self,
        logits: Tensor,
        targets: Tensor,
        weights: list[float] | None = None,
        reduction: str = "mean",
    ) -> Tensor:
        """Return the cross-entropy.

        Args:
            logits: `[texts, labels]`.
            targets: Label ids, or probabilities such as a teacher's.
            weights: A weight for each label.
            reduction: `mean`, `sum`, or `none` for each text's own loss.
        """
        targets = targets.to(logits.dtype) if targets.shape == logits.shape else targets.view(-1)
        if weights is None or reduction != "mean":
            weight = None if weights is None else logits.new_tensor(weights)
            return nn.functional.cross_entropy(logits, targets, weight, reduction=reduction)
        # A plain mean, since dividing by each batch's own weights would undo them for rare labels.
        return self.loss(logits, targets, weights, "none").mean()

    def multi_hot(self, targets: Tensor, labels: int) -> Tensor:
        """Turn targets into `[texts, labels]` booleans."""
        return targets[:, None] == torch.arange(labels)

    def table_cells(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the row numbers, and the label id under which each row's terms are counted.

        The label ids `[2, 0]` give `([0, 1], [2, 0])`.
        """
        return torch.arange(len(targets)), targets

    def term_totals(self, counts: Tensor) -> Tensor:
        """Return each term's total count, `[..., 1]`: the sum of its `[..., labels]` counts."""
        return counts.sum(-1, keepdim=True)

    def mixture(self, logits: Tensor, log_weights: Tensor) -> Tensor:
        """Average several predictions' probabilities, and return the log, `[texts, labels]`.

        `logits` is `[predictions, texts, labels]`. `log_weights` holds the logarithms of their
        weights, which sum to 1 for each text.
        """
        return (log_weights + logits.log_softmax(-1)).logsumexp(0)

    def margin_and_lead(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return for each text the top label's log odds, and the top logit less the mean logit."""
        top = logits.amax(1)
        shares = (logits - top[:, None]).exp()
        # Taking 1 from the sum of all the shares would round the small ones away.
        is_top = (shares >= 1).float()
        others = (shares * (1 - is_top)).sum(1) + (is_top.sum(1) - 1)
        return -others.clamp(min=1e-30).log(), top - logits.mean(1)


class MultiLabel:
    """Each label is a yes-or-no question, with its own sigmoid. Targets are zeros and ones.

    The count table has one more column, under which every row is counted once.
    """

    is_exclusive = False

    def scores(self, logits: Tensor) -> Tensor:
        """Turn `[..., labels]` logits into probabilities."""
        return logits.sigmoid()

    def loss(
        self,
        logits: Tensor,
        targets: Tensor,
        weights: list[float] | None = None,
        reduction: str = "mean",
    ) -> Tensor:
        """Return the binary cross-entropy.

        Args:
            logits: `[texts, labels]`.
            targets: Zeros and ones, or probabilities such as a teacher's, of the same shape.
            weights: A weight for each label, which applies where the label is present.
            reduction: `mean`, `sum`, or `none` for the loss of each text under each label.
        """
        return nn.functional.binary_cross_entropy_with_logits(
            logits,
            targets.to(logits.dtype),
            pos_weight=None if weights is None else logits.new_tensor(weights),
            reduction=reduction,
        )

    def multi_hot(self, targets: Tensor, labels: int) -> Tensor:
        """Turn targets into `[texts, labels]` booleans."""
        return targets.bool()

    def table_cells(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return row numbers, and the count table's columns under which their terms are counted.

        A row appears once for each of its labels, and once for the last column, which counts all
        rows. The targets `[[1, 0, 1]]` give `([0, 0, 0], [0, 2, 3])`.
        """
        rows, columns = nn.functional.pad(targets, (0, 1), value=1).nonzero().unbind(1)
        return rows, columns

    def term_totals(self, counts: Tensor) -> Tensor:
        """Return each term's total count, `[..., 1]`: the last column, which counts all rows."""
        return counts[..., -1:]

    def mixture(self, logits: Tensor, log_weights: Tensor) -> Tensor:
        """Average several predictions' probabilities, and return log odds, `[texts, labels]`.

        `logits` is `[predictions, texts, labels]`. `log_weights` holds the logarithms of their
        weights, which sum to 1 for each text.
        """
        present = log_weights + nn.functional.logsigmoid(logits)
        absent = log_weights + nn.functional.logsigmoid(-logits)
        return present.logsumexp(0) - absent.logsumexp(0)

    def margin_and_lead(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return how far each text's least decided logit is from zero, and its top logit."""
        return logits.abs().amin(1), logits.amax(1)


ModelKind = SingleLabel | MultiLabel


def kind_of(problem_type: str | None) -> ModelKind:
    """Return the object that computes the loss and probabilities for a `problem_type`.

    It is multi-label for `multi_label_classification`, and single-label for anything else.
    """
    return MultiLabel() if problem_type == MULTI_LABEL else SingleLabel()
