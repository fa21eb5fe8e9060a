"""E-step backends."""

from collections.abc import Callable

from psychotext.exceptions import OptionError
from psychotext.findings import quoted
from psychotext.irt.backends.base import Backend
from psychotext.irt.backends.numpy import NumpyBackend
from psychotext.irt.patterns import Patterns

BackendFactory = Callable[[Patterns], Backend]

_BACKENDS: dict[str, BackendFactory] = {"auto": NumpyBackend, "numpy": NumpyBackend}


def get_backend(name: str) -> BackendFactory:
    if name not in _BACKENDS:
        raise OptionError(f"There is no backend {name!r}. Choose from {quoted(list(_BACKENDS))}.")
    return _BACKENDS[name]
