"""The network of Huang et al. (2017), with or without its attention."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from psychotext.text.neural.network import DifficultyNetwork, cosines, masked
from psychotext.text.neural.presets import MOST_WORDS, POOLS, Preset

_WIDTH = 3


class AttentionCNN(DifficultyNetwork):
    def __init__(self, vectors: torch.Tensor, preset: Preset, *, has_attention: bool) -> None:
        super().__init__(vectors, preset)
        self.has_attention = has_attention
        sizes = list(pairwise([vectors.shape[1], *preset.maps]))
        self.wide = nn.ModuleList(nn.Conv1d(*size, _WIDTH, padding=_WIDTH - 1) for size in sizes[:-1])
        self.narrow = nn.Linear(_WIDTH * sizes[-1][0], sizes[-1][1])  # its one window is the whole sentence

    def encode(self, words: torch.Tensor) -> torch.Tensor:
        maps, lengths, full = self.embedding(words).transpose(1, 2), (words > 0).sum(1), MOST_WORDS
        for convolution, pool in zip(self.wide, POOLS, strict=False):
            lengths, full = lengths + _WIDTH - 1, (full + _WIDTH - 1) // pool
            maps = masked(torch.relu(convolution(maps)), lengths)
            # The paper's pooling rounds down at forty words; shorter blocks must give the same numbers.
            maps = functional.max_pool1d(maps, pool, ceil_mode=True)[:, :, :full]
            lengths = (lengths + pool - 1) // pool
        return torch.relu(self.narrow(functional.pad(maps, (0, _WIDTH - maps.shape[2])).flatten(1)))

    def combine(
        self,
        passage: torch.Tensor,
        in_passage: torch.Tensor,
        question: torch.Tensor,
        options: torch.Tensor,
        in_options: torch.Tensor,
    ) -> tuple[list[torch.Tensor], torch.Tensor]:
        weights = [
            cosines(part, question) if self.has_attention else mask / mask.sum(1, keepdim=True).clamp(min=1)
            for part, mask in ((passage, in_passage), (options, in_options))
        ]
        summed = [
            (weight[:, :, None] * part).sum(1)
            for weight, part in zip(weights, (passage, options), strict=True)
        ]
        return [*summed, question], weights[0]
