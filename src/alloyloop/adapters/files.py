"""Reading and writing whole files."""

import os
from pathlib import Path

from charset_normalizer import from_bytes

from alloyloop.domain.errors import Refusal

MOST_BYTES = 50 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: Path, name: str) -> bytes:
    try:
        if not path.is_file():
            raise Refusal(f"{name}: there is no such file.")
        if path.stat().st_size > MOST_BYTES:
            raise Refusal(f"{name}: it is larger than the limit of {MOST_BYTES >> 20} MB.")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"{name}: it cannot be read ({error.strerror}).") from None


def decode(content: bytes, name: str) -> str:
    # Left to rank all code pages itself, the library misreads a lone "±" or "Ω" among numbers.
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=9)
    match = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if match is None or "\0" in str(match):
        raise Refusal(f"{name}: it is not a text file or an xlsx workbook.")
    return str(match).lstrip("\ufeff")


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a restart after a crash, finds the old file or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
