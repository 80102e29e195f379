"""How the cells of an xls workbook are shown, from the records that [MS-XLS] defines."""

from collections.abc import Iterator
from struct import iter_unpack, unpack_from

from alloyloop.adapters.tables.worksheets import Marks, check_size, shows_percent
from alloyloop.domain.errors import Refusal

PROTECTED = "it is protected by a password. Save a copy without one."
_BOF, _EOF, _FILE_PASS, _SHEET = 0x809, 0x0A, 0x2F, 0x85
_FONT, _FORMAT, _STYLE = 0x31, 0x41E, 0xE0
_DIMENSIONS, _ROW, _FILTER_MODE, _MERGED, _NUMBERS = 0x200, 0x208, 0x9B, 0xE5, 0xBD
# Formula, rich text, shared text, number, text, error, short number.
_CELLS = {0x06, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E}
_BUILT_IN = {9: "0%", 10: "0.00%"}

Style = tuple[bool, bool]
"""Whether it is struck out, and whether it shows percent."""


def xls_marks(stream: bytes) -> dict[str, Marks]:
    fonts: list[bool] = []
    styles: list[Style] = []
    formats, starts = dict(_BUILT_IN), {}
    for kind, data in _records(stream, 0):
        if kind == _FILE_PASS:
            raise Refusal(PROTECTED)
        if kind == _FONT:
            # The format has no font number 4.
            fonts += [bool(data[2] & 0x08)] * (2 if len(fonts) == 3 else 1)
        elif kind == _FORMAT:
            number, length = unpack_from("<HH", data)
            formats[number] = _text(data[4:], length)
        elif kind == _STYLE:
            font, number = unpack_from("<HH", data)
            styles.append((any(fonts[font : font + 1]), shows_percent(formats.get(number, ""))))
        elif kind == _SHEET and data[5] == 0:
            starts[_text(data[7:], data[6])] = unpack_from("<I", data)[0]
    return {title: _marks(stream, start, styles) for title, start in starts.items()}


def _marks(stream: bytes, start: int, styles: list[Style]) -> Marks:
    marks = Marks()
    for kind, data in _records(stream, start):
        if kind in _CELLS or kind == _NUMBERS:
            row, first = unpack_from("<HH", data)
            offsets = range(4, len(data) - 2, 6) if kind == _NUMBERS else [4]
            for column, offset in enumerate(offsets, first):
                struck, percent = styles[unpack_from("<H", data, offset)[0]]
                marks.reach(row + 1, column)
                if struck:
                    marks.struck.add((row + 1, column))
                if percent:
                    marks.percent.add((row + 1, column))
        elif kind == _DIMENSIONS:
            top, bottom, left, right = unpack_from("<IIHH", data)
            check_size(abs(bottom - top) * abs(right - left))
        elif kind == _ROW and data[12] & 0x20:
            marks.hidden_rows.add(unpack_from("<H", data)[0] + 1)
        elif kind == _FILTER_MODE:
            marks.filtered.append(range(2**16 + 1))
        elif kind == _MERGED:
            for top, bottom, left, _ in iter_unpack("<4H", data[2:]):
                marks.merged.append(((top + 1, left), bottom + 1))
    return marks


def _records(stream: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    """One section's records, without those of the charts inside it."""
    depth = 0
    while True:
        kind, length = unpack_from("<HH", stream, position)
        depth += (kind == _BOF) - (kind == _EOF)
        if depth <= 0:
            return
        if depth == 1:
            yield kind, stream[position + 4 : position + 4 + length]
        position += 4 + length


def _text(data: bytes, length: int) -> str:
    """The first byte says whether a character takes two bytes or one."""
    wide = data[0] & 1
    return data[1 : 1 + (length << wide)].decode("utf-16-le" if wide else "latin-1")
