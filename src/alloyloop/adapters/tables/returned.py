"""The tables in a file that an instrument returns: one table, or a zip of several files."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from os.path import commonprefix
from pathlib import PureWindowsPath
from string import ascii_lowercase
from zipfile import BadZipFile, ZipFile

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.tables.campaign_tables import campaign_tables, names_a_result
from alloyloop.adapters.tables.cells import Table
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold

MAX_MEMBERS = 500
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_PERHAPS_TABLES = (".txt", ".dat", "")


def returned_tables(name: str, content: bytes, spec: Spec) -> list[Table]:
    """The tables of results in an instrument's file or zip, with their file's name in `sheet`.

    Scans and pictures are left out, and so is a .txt or .dat file that cannot be read.
    """
    tables = []
    for member, member_content in _members(name, content, [MAX_MEMBERS, MAX_BYTES], depth=2):
        if (ending := PureWindowsPath(member).suffix.lower()) not in _TABLES + _PERHAPS_TABLES:
            continue
        try:
            tables += [
                replace(table, sheet=" ".join(filter(None, [member, table.sheet])))
                for table in campaign_tables(member_content, member, spec)
                if names_a_result(spec, table.header)
            ]
        except Refusal:
            if ending not in _PERHAPS_TABLES:
                raise
    return _as_specimens(tables)


def _as_specimens(tables: list[Table]) -> list[Table]:
    """The tables, each with its file's name in a `specimen` column if the files are replicates.

    They are if they have the same header and their names count up, as hv_1.csv and hv_2.csv do. Any
    others may be of different tests, as hv_25C.csv and hv_800C.csv are, and must not disagree.
    """
    names = [PureWindowsPath(table.name).stem.lower() for table in tables]
    start = len(commonprefix(names))  # noqa: RUF071
    end = len(commonprefix([name[start:][::-1] for name in names]))  # noqa: RUF071
    counters = sorted(name[start : len(name) - end].lstrip("0").rjust(3) for name in names)
    series = ([str(count) for count in range(1, len(names) + 1)], ascii_lowercase[: len(names)])
    counted = any(counters == [counter.rjust(3) for counter in usual] for usual in series)
    if len(tables) < 2 or not counted or any(table.header != tables[0].header for table in tables):
        return tables
    if "specimen" in map(fold, tables[0].header):
        return tables
    return [
        replace(
            table,
            header=[*table.header, "specimen"],
            rows=[(number, [*row, name]) for number, row in table.rows],
        )
        for table, name in zip(tables, names, strict=True)
    ]


def _members(name: str, content: bytes, left: list[int], depth: int) -> Iterator[tuple[str, bytes]]:
    """Yields (name, content) for each file in a zip, or for the file itself if it is no zip.

    `left` is how many more files and bytes may be unpacked, and is counted down. Zips inside zips
    are opened down to `depth`.
    """
    if not (depth and name.lower().endswith(".zip")):
        yield name, content
        return
    try:
        with ZipFile(BytesIO(content)) as archive:
            for member in archive.infolist():
                left[:] = left[0] - 1, left[1] - member.file_size
                if min(left) < 0:
                    limit = f"{MAX_MEMBERS} files or {MAX_BYTES >> 20} MB"
                    raise Refusal(f"it unpacks to more than {limit}.", place=Place(name))
                if not (member.is_dir() or PureWindowsPath(member.filename).name[:1] in ".~"):
                    yield from _members(member.filename, archive.read(member), left, depth - 1)
    except (BadZipFile, RuntimeError, EOFError, OSError, ValueError, zlib.error):
        raise Refusal("it is no zip that can be read.", place=Place(name)) from None
