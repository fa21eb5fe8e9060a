"""The LSTM sentence encoder of Bowman et al. (2015)."""

import torch
from torch import nn


class LSTMEncoder(nn.Module):
    """A sentence is the LSTM's state after its last word."""

    def __init__(self, dimension: int, hidden: int) -> None:
        super().__init__()
        self.size = hidden
        self.lstm = nn.LSTM(dimension, hidden, batch_first=True)

    def forward(self, words: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        return self.lstm(words)[0][torch.arange(len(words), device=words.device), lengths - 1]
