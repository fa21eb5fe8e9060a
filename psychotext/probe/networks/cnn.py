"""The convolutional sentence encoder of Kim (2014)."""

import torch
from torch import nn

from psychotext.text.neural.network import masked

_WIDTHS = (3, 4, 5)


class CNNEncoder(nn.Module):
    """Filters of three widths, each with its largest response over the sentence."""

    def __init__(self, dimension: int, hidden: int) -> None:
        super().__init__()
        self.size = hidden * len(_WIDTHS)
        self.filters = nn.ModuleList(
            nn.Conv1d(dimension, hidden, width, padding=width - 1) for width in _WIDTHS
        )

    def forward(self, words: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        maps = [
            masked(torch.relu(layer(words.transpose(1, 2))), lengths + width - 1)
            for width, layer in zip(_WIDTHS, self.filters, strict=True)
        ]
        return torch.cat([each.max(2).values for each in maps], dim=1)
