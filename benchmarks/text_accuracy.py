"""Cross-validate every text predictor on a real set, and again with its difficulties shuffled.

Usage: python benchmarks/text_accuracy.py FOLDER [--one-test] [--variants] [--seeds N] [--predictor NAME ...]

FOLDER holds questions.jsonl and logs.csv. Questions with under ten responses are left out.
"""

import argparse
from pathlib import Path

import numpy as np

import psychotext as pt

ALL = ["ridge", "language-model", "cnn", "acnn", "tcnn", "habcnn", "tacnn"]
VARIANTS = {
    "with entailment": {"entailment_model": "cross-encoder/nli-deberta-v3-small"},
    "flan-t5-base": {"language_model": "google/flan-t5-base"},
    "flan-t5-base, 2 rotations": {"language_model": "google/flan-t5-base", "rotations": 2},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--one-test", action="store_true")
parser.add_argument(
    "--variants", action="store_true", help="also other settings of the recommended predictor"
)
parser.add_argument("--seeds", type=int, default=1, help="repeat with this many different splits")
parser.add_argument("--predictor", nargs="*", default=ALL)
arguments = parser.parse_args()

questions = pt.read_questions(arguments.folder / "questions.jsonl")
analysis = pt.item_analysis(pt.read_responses(arguments.folder / "logs.csv"))
observed = (analysis.items if arguments.one_test else analysis.by_test).reset_index().query("n >= 10")
order = np.random.default_rng(1).permutation(len(observed))
shuffled = observed.assign(**{name: observed[name].to_numpy()[order] for name in ("difficulty", "n")})

predictors = {name: name for name in arguments.predictor}
if arguments.variants:
    predictors |= {name: pt.text.LanguageModelRidge(**settings) for name, settings in VARIANTS.items()}
result, control = (
    pt.text.evaluate(questions, table, predictors=predictors) for table in (observed, shuffled)
)
print(result.summary())
intervals = ["pearson", "pearson_lower", "pearson_upper"]
print(result.table[intervals].join(control.table[intervals].add_suffix("_shuffled")).round(3).to_string())
for seed in range(1, arguments.seeds):
    table = pt.text.evaluate(questions, observed, predictors=predictors, seed=seed).table
    print(f"seed {seed}", table["pearson"].droplevel("split").dropna().round(3).to_dict())
