"""What to do about a finding, in the words of each kind of data. Each fits one item or many."""

from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["exam", "questionnaire", "models"]


class Advice(NamedTuple):
    person: str
    lowest_score: str
    runs_backwards: str
    low_slope: str
    zero_scores: str
    item_misfit: str
    local_dependence: str
    multidimensional: str
    person_misfit: str
    dif: str
    harder: str
    easier: str
    equal_persons: str


_SEVERAL_DIMENSIONS = (
    "give each its own dimension (dimensions=, --dimensions scale), or calibrate them apart."
)
FIT_THE_SUBSCALES = (
    'Give each subscale its own dimension (dimensions="scale", --dimensions scale). With groups, anchors, '
    "pretest items or a reporting scale, calibrate each subscale by itself (items=, --items)."
)

ADVICE: dict[Kind, Advice] = {
    "exam": Advice(
        person="person",
        lowest_score="got nothing right",
        runs_backwards="Abler persons do worse: check the key and the scoring, or exclude and fit again.",
        low_slope="Such an item hardly tells abler persons from weaker ones, so its b means little.",
        zero_scores="If they were absent, or their blanks were written as 0, leave those rows blank.",
        item_misfit="Look at the plot and the key, or try a model with more parameters.",
        local_dependence="Keep such items off one form, or fit their passage (testlets=, --testlets).",
        multidimensional=f"Sort the items by content, and {_SEVERAL_DIMENSIONS}",
        person_misfit="Look for guessing, copying or careless answers among those with the lowest lz*.",
        dif="Review the content for anything unfair.",
        harder="is harder",
        easier="is easier",
        equal_persons="equally able persons",
    ),
    "questionnaire": Advice(
        person="person",
        lowest_score="chose the lowest category of every item",
        runs_backwards="If the wording runs the other way, reverse the scores (reverse=, --reverse).",
        low_slope="Such an item says little about the trait that the others measure.",
        zero_scores="The scale may have a floor, or they may have ticked one column throughout.",
        item_misfit="Look at the category curves and the wording.",
        local_dependence="Such items may say the same thing twice: consider keeping one.",
        multidimensional=f"Sort the items into subscales, and {_SEVERAL_DIMENSIONS}",
        person_misfit="Look for careless or patterned answers among those with the lowest lz*.",
        dif="The groups may understand the wording differently.",
        harder="is rated lower",
        easier="is rated higher",
        equal_persons="persons at the same level of the trait",
    ),
    "models": Advice(
        person="model",
        lowest_score="got nothing right",
        runs_backwards="Stronger models do worse: check the gold answer, and how outputs are matched to it.",
        low_slope="Such an item hardly tells stronger models from weaker ones, so its b means little.",
        zero_scores="Their runs may have failed, or their outputs may not have been parsed.",
        item_misfit="Look for an ambiguous question, or one that was in some models' training data.",
        local_dependence="Such items may be near duplicates, or share a template.",
        multidimensional=f"Sort the items by task or label, and {_SEVERAL_DIMENSIONS}",
        person_misfit="Look for contamination or a bias to one option among those with the lowest lz*.",
        dif="Look for it in one group's training data.",
        harder="is harder",
        easier="is easier",
        equal_persons="equally strong models",
    ),
}
