"""The sample logs of lm-evaluation-harness. A model is a person, a task a test, and a document an item."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from psychotext.data.coding import SCORES, label
from psychotext.data.formats.content import read_text
from psychotext.data.formats.json_records import Records, as_record, json_records, parsed
from psychotext.data.formats.sheet import Sheet
from psychotext.data.matrix import WRONG
from psychotext.data.source import cell_text
from psychotext.exceptions import DataError
from psychotext.findings import counted, quoted

_NAME = re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-[^_]+?)\.jsonl?(\.gz)?")
_USUAL_METRICS = ("acc", "exact_match", "acc_norm", "em", "pass@1", "prompt_level_strict_acc")


def sample_files(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if _NAME.fullmatch(file.name)]


def is_harness(records: Records) -> bool:
    return (
        bool(records)
        and isinstance(first := records[0][1], dict)
        and "doc_id" in first
        and bool(first.keys() & {"metrics", "resps", "filtered_resps", "filter", *_USUAL_METRICS})
    )


def harness_log(files: Sequence[Path], metric: str | None, filter_name: str | None) -> Sheet:
    latest = {(model, task): file for _, model, task, file in sorted(map(_run, files))}
    filters: dict[str, str] = {}
    metrics: dict[str, str] = {}
    hashes: dict[str, tuple[Any, Path]] = {}
    offered: dict[str, set[str]] = defaultdict(set)
    rows = []
    for (model, task), file in sorted(latest.items()):
        samples = [
            (f"{file}, {at}", as_record(f"{file}, {at}", own))
            for at, own in json_records(file, read_text(file))
        ]
        if not samples:
            raise DataError(f"{file} is empty. Delete it, or run the task again with --log_samples.")
        names = list(dict.fromkeys(str(sample.get("filter", "none")) for _, sample in samples))
        offered[task] |= set(names)
        # A task with one filter has nothing to choose, whatever was asked for the others.
        wanted = filters.setdefault(task, filter_name if filter_name and len(names) > 1 else names[0])
        if wanted not in names:
            raise DataError(
                f'{file} has no filter "{wanted}". Name one of {quoted(names)} as filter= (--filter).'
            )
        seen = set()
        for place, sample in samples:
            if str(sample.get("filter", "none")) != wanted:
                continue
            if "doc_id" not in sample or (item := f"{task}:{cell_text(sample['doc_id'])}") in seen:
                raise DataError(
                    f'{place}: its "doc_id" is missing or repeated. If each question has a row for every '
                    'filter, keep the rows of one, or give each row its "filter".'
                )
            seen.add(item)
            if (
                "doc_hash" in sample
                and (first := hashes.setdefault(item, (sample["doc_hash"], file)))[0] != sample["doc_hash"]
            ):
                raise DataError(
                    f"{place}: document {sample['doc_id']} is another question than in {first[1]}. "
                    "Run every model on the same version of the task."
                )
            if task not in metrics:
                metrics[task] = metric or _default_metric(sample)
            rows.append((model, task, item, _score(place, sample, metrics[task])))

    notes = [f"lm-evaluation-harness samples of {counted(len({model for model, _ in latest}), 'model')}."]
    notes += _choices("metric", metrics)
    notes += _choices("filter", {task: name for task, name in filters.items() if len(offered[task]) > 1})
    if n_older := len(files) - len(latest):
        notes.append(f"Left out: {counted(n_older, 'earlier run')} of the same model and task.")
    return Sheet(
        pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), ["model", "test", "item", "score"]), tuple(notes)
    )


def _run(file: Path) -> tuple[str, str, str, Path]:
    """The time, model and task, which no row names."""
    match = _NAME.fullmatch(file.name)
    task, time = (
        match.group("task", "time") if match else (file.name.partition(".")[0].removeprefix("samples_"), "")
    )
    model = file.resolve().parent.name.replace("__", "/")
    for results in sorted(file.parent.glob("*.json")):
        if time and results.name.endswith(f"_{time}.json") and not results.name.startswith("samples_"):
            model = str(
                as_record(str(results), parsed(results, read_text(results))).get("model_name") or model
            )
    return time, model, task, file


def _metrics(sample: dict[str, Any]) -> list[str]:
    if isinstance(listed := sample.get("metrics"), list):
        return [str(name) for name in listed]
    return [
        name
        for name, value in sample.items()
        if isinstance(value, int | float) and name not in ("doc_id", "target")
    ]


def _default_metric(sample: dict[str, Any]) -> str:
    names = _metrics(sample)
    return next((name for name in _USUAL_METRICS if name in names), names[0] if names else "acc")


def _score(place: str, sample: dict[str, Any], metric: str) -> int:
    if (code := SCORES.get(label(value := sample.get(metric)))) is None:
        problem = (
            f'"{metric}" is {str(value)[:40]}, not 0 or 1' if metric in sample else f'there is no "{metric}"'
        )
        raise DataError(
            f"{place}: {problem}. Name a metric of right and wrong as metric= (--metric); "
            f"the row has {quoted(_metrics(sample), most=9) or 'none'}."
        )
    return code - WRONG


def _choices(option: str, by_task: dict[str, str]) -> list[str]:
    return [
        f'Used the {option} "{name}" for {quoted([task for task in by_task if by_task[task] == name])}. '
        f"For another, pass {option}= (--{option})."
        for name in dict.fromkeys(by_task.values())
    ]
