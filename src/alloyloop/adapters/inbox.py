"""The folder in which results are dropped. Nothing in it is ever moved, changed or deleted."""

import re
from collections.abc import Iterator
from pathlib import Path

SETTLE_SECONDS = 1.0
_TEMPORARY = re.compile(
    r"[.~].*|.*(~|\.(tmp|temp|part|partial|crdownload|filepart|swp|lock|lck))|thumbs\.db"
    r"|desktop\.ini|(?!\d+$)[0-9a-f]{8}",
    re.IGNORECASE,
)
"""Lock files, unfinished copies, and the bare hexadecimal names under which Excel saves."""


def inbox_files(folder: Path) -> dict[str, Path]:
    """The files by their name in messages, oldest first."""
    found = sorted(_walk(folder))
    return {f"inbox/{_printable(path.relative_to(folder))}": path for _, path in found}


def is_cut_off(start: bytes, whole: bytes) -> bool:
    """Whether `start` is the beginning of `whole`, and ends within a row."""
    ends = {start.rstrip(b"\0")[-1:], whole[len(start) :].lstrip(b"\0")[:1]}
    return whole.startswith(start) and not ends & {b"\n", b"\r", b""}


def _walk(folder: Path) -> Iterator[tuple[float, Path]]:
    for path in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        try:
            if path.is_file() and not hidden and not _TEMPORARY.fullmatch(path.name):
                yield path.stat().st_mtime, path
        except FileNotFoundError:
            continue


def _printable(path: Path) -> str:
    return path.as_posix().encode(errors="replace").decode()
