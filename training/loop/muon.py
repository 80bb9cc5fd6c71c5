"""Muon (Jordan et al., 2024): momentum whose steps are made orthogonal, matrix by matrix.

Small convolutional networks get much further with it than with Adam in the same number of steps.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from noise_aware_denoise.runtime.precision import fastest_precision

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.775, 2.0315)  # five rounds of it push every singular value toward 1


def suits_muon(parameter: Tensor) -> bool:
    """Thin matrices, such as a network's first and last layers, do better with Adam."""
    return parameter.dim() > 1 and min(parameter.shape[:2]) >= 20


class Muon:
    """Steps as large as Adam's, so both share one rate. It never waits for the device."""

    def __init__(self, parameters: Sequence[Tensor], weight_decay: float) -> None:
        alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for parameter in parameters:
            alike[parameter.shape].append(parameter)
        self.groups, self.weight_decay = list(alike.values()), weight_decay
        self.momenta = [torch.zeros_like(torch.stack(group).flatten(2)) for group in self.groups]

    @torch.no_grad()
    def step(self, rate: Tensor, skip: Tensor) -> None:
        """Change nothing where `skip` is 1. Layers that this batch did not use coast."""
        for group, momentum in zip(self.groups, self.momenta, strict=True):
            gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in group]
            gradient = torch.where(skip > 0, momentum, torch.stack(gradients).flatten(2))
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            change = _orthogonal(gradient.lerp_(momentum, _MOMENTUM))
            change = change.float() * (0.2 * max(change.shape[1:]) ** 0.5)
            weights = torch.stack(group)
            change = change.reshape(weights.shape).add_(weights, alpha=self.weight_decay)
            torch._foreach_sub_(group, list(change.mul_(rate * (1 - skip))))


def _orthogonal(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    if fastest_precision(matrices.device) == torch.bfloat16:
        matrices = matrices.bfloat16()
    linear, cubic, quintic = _QUINTIC
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
