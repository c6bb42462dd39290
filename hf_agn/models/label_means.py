"""The mean feature of each label, and the covariance, for Mahalanobis distances."""

import torch
from torch import Tensor, nn

# This share of the mean variance is added in every direction, so that one with almost no variance
# cannot dominate a distance. A convention, not tuned.
SHRINKAGE = 0.1


class LabelMeans(nn.Module):
    """Each label's mean pooled feature, and one covariance of all rows around their means.

    `rows` says how many rows each mean stands for. The logits do not depend on any of this.
    """

    rows: Tensor
    means: Tensor
    covariance: Tensor

    def __init__(self, num_labels: int, size: int) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(num_labels, dtype=torch.int64))
        self.register_buffer("means", torch.zeros(num_labels, size))
        self.register_buffer("covariance", torch.zeros(size, size))

    def reset_parameters(self) -> None:
        """Set all the buffers to zero."""
        for tensor in self.buffers():
            tensor.zero_()


def whitening(covariance: Tensor) -> Tensor:
    """Return the matrix `W` that whitens features with this covariance.

    Euclidean distances among `features @ W` are then Mahalanobis distances. A share of the mean
    variance is first added in every direction, so that one with almost none cannot dominate.
    """
    variances, directions = torch.linalg.eigh(covariance.cpu().double())
    floor = SHRINKAGE * variances.mean().clamp(min=1e-12)
    matrix: Tensor = directions / (variances.clamp(min=0) + floor).sqrt()
    return matrix.float()
