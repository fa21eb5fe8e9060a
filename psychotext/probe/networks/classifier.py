"""A sentence encoder as a classifier of single sentences or of pairs."""

from typing import Any

import torch
from torch import nn

from psychotext.probe.networks.cnn import CNNEncoder
from psychotext.probe.networks.lstm import LSTMEncoder
from psychotext.probe.networks.nse import NSEEncoder

_ENCODERS: dict[str, Any] = {"lstm": LSTMEncoder, "cnn": CNNEncoder, "nse": NSEEncoder}
_DROPOUT = 0.2


class Classifier(nn.Module):
    """Both sentences of a pair share the encoder, and are joined as u, v, |u - v| and u * v."""

    def __init__(
        self, name: str, vectors: torch.Tensor, hidden: int, n_labels: int, *, has_pairs: bool
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(vectors, freeze=False, padding_idx=0)
        self.dropout = nn.Dropout(_DROPOUT)
        self.encoder = _ENCODERS[name](vectors.shape[1], hidden)
        self.head = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(self.encoder.size * (4 if has_pairs else 1), 2 * hidden),
            nn.ReLU(),
            nn.Linear(2 * hidden, n_labels),
        )

    def forward(self, sides: list[torch.Tensor]) -> torch.Tensor:
        """Each side is examples x words, padded on the right with 0."""
        u, *others = (
            self.encoder(self.dropout(self.embedding(words)), (words > 0).sum(1)) for words in sides
        )
        return self.head(torch.cat([u, *(part for v in others for part in (v, (u - v).abs(), u * v))], dim=1))
