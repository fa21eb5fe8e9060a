"""The options of ``calibrate``, in the sections of its help."""

import click

from psychotext.cli.banks import ability_options, reporting_options
from psychotext.cli.options import (
    EXISTING_FILE,
    FOLDER,
    Decorator,
    comma_separated,
    method_option,
    scheduler_option,
    section,
    seed_option,
    together,
)
from psychotext.cli.reading import reading_options
from psychotext.cli.writing import overwrite_option


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _column(flag: str, text: str) -> Decorator:
    return click.option(flag, metavar="COLUMN", help=text)


def _columns(flag: str, text: str) -> Decorator:
    """Names between commas, ranges or patterns. The option may be repeated."""

    def split(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for entry in given for name in comma_separated(entry))

    return click.option(flag, metavar="COLUMNS", multiple=True, callback=split, help=text)


_OUTPUT = section(
    "What is written",
    click.option("--out", type=FOLDER, required=True, help="Folder for the results."),
    overwrite_option,
    click.option(
        "--list-persons", is_flag=True, help="Put each person's name, score and mistakes in the report."
    ),
    click.option(
        "--dif",
        "dif_column",
        metavar="COLUMN",
        help="Test the items for bias between these groups; scores stay.",
    ),
    click.option("--reference", metavar="GROUP", help="The reference group.  [default: the first by name]"),
    click.option(
        "--checks/--no-checks",
        "with_checks",
        default=True,
        help="Check the fit and, for a few groups, DIF, as by default.",
    ),
    click.option(
        "--excel/--no-excel",
        default=None,
        help="Write results.xlsx.  [default: unless the results are large]",
    ),
    click.option(
        "--scaling",
        type=click.FloatRange(0, min_open=True),
        default=1.0,
        metavar="D",
        help="Metric of items.csv: 1 (logistic, the default) or 1.702 (normal).",
    ),
    click.option("--slope-intercept", is_flag=True, help="Add slopes and intercepts to items.csv."),
)
_MODEL = section(
    "The model",
    click.option(
        "--model",
        help="auto picks one that the data can bear. Or rasch, 1pl, 2pl, 3pl or 4pl; for ratings and partial "
        "credit grm, rsm, gpcm, pcm or nominal; or both: 3pl+gpcm.  "
        "[default: the anchors'; auto for labels or stated points; or else 3pl]",
    ),
    click.option(
        "--priors",
        type=_choice("default", "none"),
        default="default",
        show_default=True,
        help="none is plain maximum likelihood.",
    ),
    click.option(
        "--guessing", type=click.FloatRange(0, 1, max_open=True), help="Fix c at this value for all items."
    ),
    click.option(
        "--text-priors",
        type=EXISTING_FILE,
        help="Predictions of b from `text predict`, as the items' priors.",
    ),
)
_SCORES = section(
    "Scale scores, pass marks and anchors",
    method_option,
    reporting_options,
    click.option(
        "--anchors",
        type=EXISTING_FILE,
        metavar="BANK",
        help="Hold the items of this bank or table, and so take its scale and cuts.",
    ),
    ability_options,
)
_STRUCTURE = section(
    "Several abilities, and passages",
    click.option(
        "--dimensions",
        metavar="COLUMN|N",
        help="The item table's column of dimensions, or how many to explore.  "
        "[default: a questionnaire's subscales, or else 1]",
    ),
    click.option(
        "--rotation",
        type=_choice("oblimin", "varimax", "none"),
        help="Of explored dimensions.  [default: oblimin]",
    ),
    _column("--testlets", "The item table's column of passages.  [default: passage, if it is there]"),
    click.option("--no-testlets", is_flag=True, help="Take the items of a passage as independent."),
    click.option("--bifactor", is_flag=True, help="Give each item a slope of its own on its testlet."),
)
_POPULATION = section(
    "Explaining ability and difficulty",
    _columns("--covariates", "Regress ability on these columns of the file: a list, a range or a pattern."),
    _columns("--item-covariates", "Explain difficulty by these columns of the item table."),
    click.option(
        "--item-residual", is_flag=True, help="Let each item depart from what its covariates predict."
    ),
    _columns("--categorical", "The covariates whose numbers stand for categories."),
    click.option(
        "--ability",
        "ability_shape",
        type=_choice("normal", "histogram"),
        help="The distribution of ability.  [default: normal]",
    ),
    click.option(
        "--plausible-values",
        "n_plausible_values",
        type=click.IntRange(2, 100),
        metavar="N",
        help="Draw this many for each person, and combine them into means and shares.",
    ),
    seed_option,
)
_SURVEY = section(
    "Sample surveys",
    _column("--survey-weights", "Sampling weights, which leave the sample its size."),
    _columns("--replicates", "Replicate weights, such as 'W_FSTR*' in PISA."),
    _column("--zones", "Jackknife zones, such as JKZONE in TIMSS."),
    _column("--halves", "Which half of the zone its replicate keeps, such as JKREP."),
    click.option(
        "--replicate-method",
        type=_choice("jk2", "jk2-full", "jk1", "fay", "brr"),
        help="How the replicates are made: fay for PISA.  [default with --zones: jk2]",
    ),
    click.option("--fay", type=click.FloatRange(0, 1, max_open=True), help="Fay's factor.  [default: 0.5]"),
    _column("--clusters", "In place of replicates: the units that were sampled, such as schools."),
    _column("--strata", "The strata within which they were."),
)
_COMPUTING = section(
    "Computing",
    click.option(
        "--max-cycles", type=click.IntRange(1), default=2000, show_default=True, help="Most EM cycles."
    ),
    click.option("--no-se", is_flag=True, help="Leave out the standard errors, to save time and memory."),
    click.option(
        "--backend",
        type=_choice("auto", "numpy", "torch", "dask"),
        default="auto",
        show_default=True,
        help="auto takes a GPU for a large job; dask starts a local cluster.",
    ),
    click.option(
        "--device", default="auto", help="For torch: cpu, cuda or cuda:N.  [default: CUDA if there is one]"
    ),
    scheduler_option,
)

calibrate_options = together(
    [
        _OUTPUT,
        _MODEL,
        _SCORES,
        _STRUCTURE,
        _POPULATION,
        _SURVEY,
        section("Reading the file", reading_options),
        _COMPUTING,
    ]
)
