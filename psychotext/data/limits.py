"""What a file may hold. The limits are far above real data, and stop damaged or hostile files early."""

from pathlib import Path
from typing import Any

from psychotext.exceptions import TooLargeError
from psychotext.memory import size_text

MOST_BYTES = 2 * 10**9  # of a file that is read whole, unpacked
MOST_PACKING, PACKING_COUNTS_FROM = 500, 10**8
LONGEST_LINE = 16 * 10**6
DEEPEST_NESTING = 100
MOST_SHEET_CELLS = 10**8
MOST_ARCHIVE_MEMBERS = 200_000


def check_size(path: Path, n_bytes: int, n_packed: int) -> None:
    if n_bytes > PACKING_COUNTS_FROM and n_bytes > MOST_PACKING * n_packed:
        raise TooLargeError(
            f"{path} unpacks to over {MOST_PACKING} times its size, which is the limit. "
            "If it is sound, unpack it first."
        )
    if n_bytes > MOST_BYTES:
        raise TooLargeError(
            f"{path} holds over {size_text(MOST_BYTES)}, the limit for a file that is read whole. "
            "A log in CSV or Parquet, with one row per answer, may be of any size."
        )


def check_lines(path: Path, text: str) -> None:
    start = 0
    while len(text) - start > LONGEST_LINE:
        end = max(text.rfind(mark, start, start + LONGEST_LINE + 1) for mark in "\r\n")
        if end < 0:
            raise long_line(f"{path}, line {text.count(chr(10), 0, start) + 1}")
        start = end + 1


def long_line(place: object) -> TooLargeError:
    return TooLargeError(
        f"{place}: a line is longer than the limit of {LONGEST_LINE:,} characters. "
        "Put each row or record on its own line, and close every quote."
    )


def check_nesting(place: object, root: Any, children: Any) -> None:
    """``children`` gives the nested parts of one part."""
    level = [root]
    for _ in range(DEEPEST_NESTING):
        if not (level := [child for part in level for child in children(part)]):
            return
    raise deep_nesting(place)


def deep_nesting(place: object) -> TooLargeError:
    return TooLargeError(f"{place}: nested more than {DEEPEST_NESTING} deep, which is the limit. Flatten it.")
