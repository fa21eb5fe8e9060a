"""Versioned files: JSON and safetensors, never pickles."""

from os import PathLike
from pathlib import Path
from typing import Any

from psychotext.exceptions import StorageError
from psychotext.irt.bank import ItemBank
from psychotext.storage.bank import BANK_FORMAT, BANK_VERSION, bank_from
from psychotext.storage.documents import MODEL_FILE, MODEL_FORMAT, MODEL_VERSION, read_document


def load(path: str | PathLike[str]) -> Any:
    """Open a saved `ItemBank` (a JSON file) or `psychotext.text.DifficultyModel` (a folder)."""
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    content = read_document(file, {BANK_FORMAT: BANK_VERSION, MODEL_FORMAT: MODEL_VERSION})
    try:
        if content["format"] == BANK_FORMAT:
            return bank_from(content)
        from psychotext.storage.text_model import model_from

        return model_from(content, file.parent)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise StorageError(f"{path} is damaged: {problem}. Restore it, or make it again.") from error


def load_bank(path: str | PathLike[str]) -> ItemBank:
    if not isinstance(bank := load(path), ItemBank):
        raise StorageError(
            f"{path} is a trained model, not an item bank. Use the bank.json of a calibration."
        )
    return bank
