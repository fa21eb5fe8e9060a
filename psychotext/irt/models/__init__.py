"""Item models, one per file."""

from psychotext.exceptions import OptionError
from psychotext.findings import quoted
from psychotext.irt.models.base import ItemModel
from psychotext.irt.models.four_pl import FourPL
from psychotext.irt.models.one_pl import OnePL
from psychotext.irt.models.rasch import Rasch
from psychotext.irt.models.three_pl import ThreePL
from psychotext.irt.models.two_pl import TwoPL

MODELS: dict[str, ItemModel] = {
    model.name: model for model in (Rasch(), OnePL(), TwoPL(), ThreePL(), FourPL())
}


def get_model(name: str) -> ItemModel:
    if not isinstance(name, str) or name.lower() not in MODELS:
        raise OptionError(f"There is no model {name!r}. Choose from {quoted(list(MODELS), most=20)}.")
    return MODELS[name.lower()]
