"""The paper's three networks, in torch. Each file holds one way to encode a sentence."""

NAMES = ("lstm", "cnn", "nse")
