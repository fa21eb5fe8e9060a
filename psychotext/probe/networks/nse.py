"""The Neural Semantic Encoder of Munkhdalai and Yu (2017)."""

import torch
from torch import nn


class NSEEncoder(nn.Module):
    """The memory starts as the sentence's word vectors, one slot each. At every word:

    - read: an LSTM gives a key o, and z = softmax(M o) retrieves m = M'z;
    - compose: a dense layer joins o and m;
    - write: a second LSTM turns that into h, and each slot becomes (1 - z) M + z h.

    The sentence is h after its last word. Every state has the width of a word vector.
    """

    def __init__(self, dimension: int, hidden: int) -> None:
        super().__init__()
        self.size = dimension
        self.read = nn.LSTM(dimension, dimension, batch_first=True)
        self.compose = nn.Sequential(nn.Linear(2 * dimension, 2 * hidden), nn.ReLU())
        self.write = nn.LSTMCell(2 * hidden, dimension)

    def forward(self, words: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        # Longest first, so that sentences that have ended drop off the end of the batch.
        lengths, order = lengths.sort(descending=True, stable=True)
        is_padding = torch.arange(words.shape[1], device=words.device) >= lengths[:, None]
        memory = words[order]
        state = (words.new_zeros(len(words), self.size),) * 2
        ended = []
        for key, count in zip(self.read(memory)[0].unbind(1), (~is_padding).sum(0).tolist(), strict=True):
            if count < len(memory):
                ended.append(state[0][count:])
                memory, state = memory[:count], (state[0][:count], state[1][:count])
            key = key[:count]
            slots = (memory @ key[:, :, None]).masked_fill(is_padding[:count, :, None], -torch.inf).softmax(1)
            retrieved = (slots.transpose(1, 2) @ memory).squeeze(1)
            state = self.write(self.compose(torch.cat([key, retrieved], dim=1)), state)
            memory = torch.lerp(memory, state[0][:, None].to(memory.dtype), slots.to(memory.dtype))
        return torch.cat([state[0], *reversed(ended)])[order.argsort()]
