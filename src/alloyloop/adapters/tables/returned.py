"""The tables in a file that an instrument returns: one table, or a zip of several files."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from os.path import commonprefix
from pathlib import PureWindowsPath
from string import ascii_lowercase
from zipfile import BadZipFile, ZipFile

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.tables.campaign_tables import campaign_tables, names_a_result
from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold

MAX_MEMBERS = 500
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_PERHAPS_TABLES = (".txt", ".dat", "")


def returned_tables(name: str, content: bytes, spec: Spec) -> list[Table]:
    """Those that name a result, and not scans or pictures. Each counts as a sheet of the file."""
    found = []
    for member, own in _members(name, content, [MAX_MEMBERS, MAX_BYTES], depth=2):
        if (ending := PureWindowsPath(member).suffix.lower()) not in _TABLES + _PERHAPS_TABLES:
            continue
        with suppress(*[Refusal] * (ending in _PERHAPS_TABLES)):
            found += [
                replace(table, sheet=" ".join(filter(None, [member, table.sheet])))
                for table in campaign_tables(own, member, spec)
                if names_a_result(spec, table.header)
            ]
    return _as_specimens(found)


def _as_specimens(tables: list[Table]) -> list[Table]:
    """Like tables that are counted through, as hv_1.csv and hv_2.csv are, hold replicates. Any
    others may be of unlike tests, as hv_25C.csv and hv_800C.csv are, and must not disagree."""
    names = [PureWindowsPath(table.name).stem.lower() for table in tables]
    start = len(commonprefix(names))  # noqa: RUF071
    end = len(commonprefix([name[start:][::-1] for name in names]))  # noqa: RUF071
    counters = sorted(name[start : len(name) - end].lstrip("0").rjust(3) for name in names)
    series = ([str(n) for n in range(1, len(names) + 1)], ascii_lowercase[: len(names)])
    counted = any(counters == [one.rjust(3) for one in usual] for usual in series)
    if len(tables) < 2 or not counted or any(one.header != tables[0].header for one in tables):
        return tables
    if "specimen" in map(fold, tables[0].header):
        return tables
    return [
        replace(
            one, header=[*one.header, "specimen"], rows=[(n, [*row, name]) for n, row in one.rows]
        )
        for one, name in zip(tables, names, strict=True)
    ]


def _members(name: str, content: bytes, left: list[int], depth: int) -> Iterator[tuple[str, bytes]]:
    """`left` is how many more files and bytes may be unpacked. A zip may hold a zip."""
    if not (depth and name.lower().endswith(".zip")):
        yield name, content
        return
    try:
        with ZipFile(BytesIO(content)) as archive:
            for member in archive.infolist():
                left[:] = left[0] - 1, left[1] - member.file_size
                if min(left) < 0:
                    limit = f"{MAX_MEMBERS} files or {MAX_BYTES >> 20} MB"
                    raise Refusal(f"{name}: it unpacks to more than {limit}.")
                if not (member.is_dir() or PureWindowsPath(member.filename).name[:1] in ".~"):
                    yield from _members(member.filename, archive.read(member), left, depth - 1)
    except (BadZipFile, RuntimeError, EOFError, OSError, ValueError, zlib.error):
        raise Refusal(f"{name}: it is no zip that can be read.") from None
