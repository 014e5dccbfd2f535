"""The regression head."""

from torch import Tensor

from dissensus.training.heads.base import Head


class RegressionHead(Head):
    """Predict one standardised number with a linear layer."""

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return half the squared error. As with cross-entropy, its gradient is the error."""
        return (outputs - targets).square().sum(dim=1) / 2
