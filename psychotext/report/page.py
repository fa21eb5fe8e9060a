"""Fill a template. Every page needs no other file and no network."""

import math
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from psychotext import __version__
from psychotext.findings import counted


def render(template: str, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("psychotext.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "counted": counted}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.get_template(template).render(version=__version__, **content)


def number(value: float, decimals: int = 2) -> str:
    return f"{value:z,.{decimals}f}" if math.isfinite(value) else "\N{EN DASH}"
