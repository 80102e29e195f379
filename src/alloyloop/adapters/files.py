"""Reading and writing whole files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.permissions import give_permissions

MAX_BYTES = 50 * 2**20
_SQLITE = b"SQLite format 3\0"
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]|\A\0+\Z")
_TABLE_NAME = re.compile(r"\.(csv|tsv|xls[xmb]?|ods)$", re.IGNORECASE)
_ASSUMED = (
    "It is not Unicode, so the code page Windows-1252 (cp1252) was assumed. If that garbles "
    'its names or notes, name the right one under [columns], like encoding = "cp1250".'
)


class NotATable(Refusal):
    """The refusal of a picture, document or instrument file that nobody meant as a table."""


def read_bytes(path: Path, name: str, most: int = MAX_BYTES) -> bytes:
    """The bytes of a file of at most `most` bytes. A refusal calls the file `name`."""
    try:
        if not path.is_file():
            raise Refusal("there is no such file.", place=Place(name))
        if path.stat().st_size > most:
            raise Refusal(f"it is larger than the limit of {most >> 20} MB.", place=Place(name))
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"it cannot be read ({error.strerror}).", place=Place(name)) from None


def not_a_table(name: str) -> Refusal:
    """The refusal for a binary file: `NotATable`, unless its extension is that of a table.

    A file that is named as a table may be a damaged one, so it is never skipped.
    """
    kind = Refusal if _TABLE_NAME.search(name) else NotATable
    cause = "it is not a text file or a workbook. Save the table as CSV or xlsx."
    return kind(cause, place=Place(name))


def decode(content: bytes, name: str) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252. A refusal calls the file `name`."""
    return decode_with_remark(content, name)[0]


def decode_with_remark(content: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """The text of a file, and a remark if the encoding was assumed or overruled (else "").

    `encoding` takes the place of Windows-1252. UTF-8 and UTF-16 are still tried, since a lab in any
    country also hands back the sheets that alloyloop wrote.
    """
    try:
        page = iana_name((encoding or "cp1252").lower().removesuffix("-sig"))
    except ValueError:
        raise Refusal(
            f'"{encoding}" is not an encoding that alloyloop knows. '
            'Use a name such as "cp1250", "cp1251", "shift_jis", "gbk" or "euc_kr".',
            place=Place("[columns] encoding"),
        ) from None
    pages = [page] if page.startswith("utf_16_") else ["utf_8", "utf_16", page]
    # With a sample of one byte, the library goes by what decodes and not by how the text looks.
    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=9, cp_isolation=pages, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match).lstrip("\ufeff")):
        if _BINARY.search(content):
            raise not_a_table(name)
        raise Refusal(
            f"it has NUL characters, or is not in Unicode or {encoding or 'Windows-1252'}.",
            ColumnRule(
                "Save it as UTF-8, or name its encoding",
                "encoding",
                '"shift_jis" or, for UTF-16 with no byte order mark, "utf-16-le"',
            ),
            place=Place(name),
        )
    if encoding and match.encoding != page and not (text.isascii() or match.bom):
        return text, f"It is valid UTF-8, and was read as that in place of {encoding}."
    return text, _ASSUMED if match.encoding == page and not encoding else ""


def write_atomically(path: Path, content: bytes, like: os.stat_result | None = None) -> None:
    """Writes a file so that a reader, even after a crash, finds the old one or the whole new one.

    If `like` is given, the file gets the permissions of that file status.
    """
    with atomic_file(path, like) as file:
        file.write(content)


@contextmanager
def atomic_file(path: Path, like: os.stat_result | None = None) -> Iterator[BinaryIO]:
    """A file to write to, which replaces `path` if the block ends without an error."""
    _check_is_no_database(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if like:
                give_permissions(draft, like)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _check_is_no_database(path: Path) -> None:
    """Refuses a path that is an SQLite database, or has the name of a database's journal."""
    # SQLite takes whatever has the name of a database's journal for that journal.
    for owner in {path, path.parent / re.sub(r"-(journal|wal|shm)$", "", path.name)}:
        if owner.is_file():
            with owner.open("rb") as file:
                if file.read(len(_SQLITE)) == _SQLITE:
                    what = "a database or a backup" if owner == path else f"part of {owner.name}"
                    raise Refusal(f"{path} is {what}, and is never replaced. Choose another name.")
