"""The state of training after each epoch, so that a killed run goes on to the same result."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from psychotext.exceptions import StorageError
from psychotext.files import write_files


@dataclass
class Progress:
    """The held-out loss of each finished epoch, and the weights at the lowest."""

    losses: list[float] = field(default_factory=list)
    best: dict[str, torch.Tensor] = field(default_factory=dict)

    @property
    def best_epoch(self) -> int:
        return self.losses.index(min(self.losses)) + 1 if self.losses else 0


def save(path: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer, progress: Progress) -> None:
    groups = {"network": network.state_dict(), "best": progress.best, **optimizer.state_dict()["state"]}
    tensors = {
        f"{group}/{name}": value.cpu() for group, named in groups.items() for name, value in named.items()
    }
    write_files({path: safetensors.torch.save(tensors, {"losses": json.dumps(progress.losses)})})


def resume(path: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Progress:
    if not path.exists():
        return Progress()
    groups: dict[str, dict[str, torch.Tensor]] = {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            losses, keys = json.loads(file.metadata()["losses"]), file.keys()
            for key in keys:
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        network.load_state_dict(groups.pop("network"))
        progress = Progress(losses, groups.pop("best"))
        optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(k): v for k, v in groups.items()}})
    except (safetensors.SafetensorError, OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise StorageError(
            f"The checkpoint {path} is damaged ({error}). Delete it to start again."
        ) from error
    return progress
