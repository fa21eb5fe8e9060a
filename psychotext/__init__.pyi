from . import exceptions as exceptions
from . import plots as plots
from . import probe as probe
from . import text as text
from .ctt.analysis import ItemAnalysis as ItemAnalysis
from .ctt.analysis import item_analysis as item_analysis
from .data.bundled import load_dataset as load_dataset
from .data.questions import Questions as Questions
from .data.read import read_responses as read_responses
from .data.read_questions import read_questions as read_questions
from .data.responses import Responses as Responses
from .irt.bank import ItemBank as ItemBank
from .irt.calibrate import fit_irt as fit_irt
from .irt.comparison import compare as compare
from .irt.girth_bridge import conditional_rasch as conditional_rasch
from .irt.girth_bridge import cross_check as cross_check
from .irt.priors import Prior as Prior
from .irt.results import IRTFit as IRTFit
from .probe.regression import fit_probe as fit_probe
from .storage import load as load

__version__: str
