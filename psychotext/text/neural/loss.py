"""The paper's two losses, as weighted means of squared errors."""

import torch


def plain_loss(errors: torch.Tensor, weights: torch.Tensor, tests: torch.Tensor) -> torch.Tensor:
    return (weights * errors**2).sum() / weights.sum()


def pairwise_loss(errors: torch.Tensor, weights: torch.Tensor, tests: torch.Tensor) -> torch.Tensor:
    """The mean over same-test pairs of (e_i - e_j)^2, each weighted by w_i w_j, in linear time.

    Within a test, the sum over pairs equals W sum(w (e - mean)^2), W being the sum of its weights.
    ``tests`` numbers the tests from 0 to less than the number of rows.
    """

    def by_test(values: torch.Tensor) -> torch.Tensor:
        # index_put, unlike index_add, sums in a fixed order on CUDA.
        return torch.zeros_like(values).index_put((tests,), values, accumulate=True)[tests]

    total = by_test(weights)
    # The sum is least at the mean, so no gradient flows through it.
    mean = by_test(weights * errors.detach()) / total
    pair_weight = (weights * (total - weights)).sum() / 2
    return (total * weights * (errors - mean) ** 2).sum() / pair_weight.clamp(min=1e-12)
