"""Pretrained models by name or folder. Only safetensors are read, and no model's own code is run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from psychotext.device import pick_device
from psychotext.exceptions import DownloadError
from psychotext.runtime import needs_extra, on_terminal, progress

with needs_extra("torch"):
    import torch
    import transformers

_TOKENS_PER_BATCH = {"cpu": 1024, "mps": 4096, "cuda": 16384}


def load_config(name: str) -> Any:
    with _loading(name):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_model(name: str, kind: Any, device: str) -> tuple[Any, Any]:
    """The tokenizer, and the model as the ``transformers`` class ``kind`` loads it."""
    place = pick_device(device)
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = kind.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
    # Always float32, so that cached outputs and trained weights hold on any device.
    return tokenizer, model.to(place, torch.float32).eval()


def input_embeddings(name: str) -> tuple[Any, np.ndarray]:
    """The tokenizer, and the vector of each of its pieces."""
    tokenizer, model = load_model(name, transformers.AutoModel, "cpu")
    return tokenizer, model.get_input_embeddings().weight.detach().numpy()


def batches(lengths: Sequence[int], device: torch.device, label: str) -> Iterator[list[int]]:
    """Positions in groups of like length, so that little is padding; under a progress bar."""
    batch: list[int] = []
    for position in progress(sorted(range(len(lengths)), key=lengths.__getitem__), label):
        if batch and (len(batch) + 1) * lengths[position] > _TOKENS_PER_BATCH[device.type]:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch


def padded(rows: Sequence[Sequence[int]], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids padded on the right, and the mask of the real ones."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return ids.to(device), mask.long().to(device)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if had_bars and not on_terminal():
        logging.disable_progress_bar()
    try:
        yield
    # The hub, its HTTP client and each weight format have errors of their own, with no common base.
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise DownloadError(
            f'Cannot load the model "{name}": {reason}. It is downloaded once from the Hugging Face hub. '
            "Check the name and the connection, or name a folder that holds it as safetensors."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
