"""How the cells of an xls workbook are shown, from the records that [MS-XLS] defines."""

from bisect import bisect_left
from collections.abc import Iterator
from io import BytesIO
from itertools import accumulate, pairwise
from struct import iter_unpack, unpack, unpack_from

from alloyloop.adapters.tables.worksheets import Run, Style, Worksheet, check_size, shows_percent
from alloyloop.domain.errors import Refusal

PROTECTED = "it is protected by a password. Save a copy without one."
_BOF, _EOF, _CONTINUE, _FILE_PASS, _SHEET = 0x809, 0x0A, 0x3C, 0x2F, 0x85
_FONT, _FORMAT, _STYLE, _TEXTS, _SHARED_TEXT = 0x31, 0x41E, 0xE0, 0xFC, 0xFD
_DIMENSIONS, _ROW, _FILTER_MODE, _MERGED, _NUMBERS = 0x200, 0x208, 0x9B, 0xE5, 0xBD
# Formula, rich text, number, text, error, short number.
_CELLS = {0x06, 0xD6, 0x203, 0x204, 0x205, 0x27E, _SHARED_TEXT, _NUMBERS}


def xls_marks(stream: bytes) -> dict[str, Worksheet]:
    """The sheets of an xls `Workbook` stream by name, with their formatting but no values."""
    fonts: dict[int, Style] = {}
    styles, text_records, formats, starts = [], [], {}, {}
    for kind, data in _records(stream, 0):
        if kind == _FILE_PASS:
            raise Refusal(PROTECTED)
        if kind == _FONT:
            # The format has no font number 4.
            number = len(fonts) if len(fonts) < 4 else len(fonts) + 1
            fonts[number] = Style(struck=bool(data[2] & 0x08), superscript=data[8] == 1)
        elif kind == _FORMAT:
            number, length = unpack_from("<HH", data)
            formats[number] = _text(data[5:], data[4], length)
        elif kind == _STYLE:
            font, number = unpack_from("<HH", data)
            percent = shows_percent(number, formats)
            styles.append(fonts.get(font, Style())._replace(percent=percent))
        elif kind == _TEXTS:
            text_records.append(data)
        elif kind == _SHEET and data[5] == 0:
            starts[_text(data[8:], data[7], data[6])] = unpack_from("<I", data)[0]
    texts = list(_shared_texts(text_records, fonts))
    return {title: _marks(stream, start, styles, texts) for title, start in starts.items()}


def _marks(stream: bytes, start: int, styles: list[Style], texts: list[list[Run]]) -> Worksheet:
    """The sheet whose records begin at the byte offset `start`, with formatting but no values."""
    sheet, is_filtered = Worksheet(), _FILTER_MODE in dict(_records(stream, start))
    for kind, data in _records(stream, start):
        if kind in _CELLS:
            row, first = unpack_from("<HH", data)
            offsets = range(4, len(data) - 2, 6) if kind == _NUMBERS else [4]
            runs = texts[unpack_from("<I", data, 6)[0]] if kind == _SHARED_TEXT else []
            for column, offset in enumerate(offsets, first):
                sheet.note((row + 1, column), styles[unpack_from("<H", data, offset)[0]], runs)
        elif kind == _DIMENSIONS:
            top, bottom, left, right = unpack_from("<IIHH", data)
            check_size(abs(bottom - top) * abs(right - left))
        elif kind == _ROW and data[12] & 0x20 and not is_filtered:
            sheet.hidden_rows.add(unpack_from("<H", data)[0] + 1)
        elif kind == _MERGED:
            for top, bottom, left, _ in iter_unpack("<4H", data[2:]):
                sheet.merged.append(((top + 1, left), bottom + 1))
    return sheet


def _shared_texts(records: list[bytes], fonts: dict[int, Style]) -> Iterator[list[Run]]:
    """Yields each text of the shared string table, as a list of (part of the text, style).

    [MS-XLS] calls such a text an XLUnicodeRichExtendedString.
    """
    data, ends = BytesIO(b"".join(records)), list(accumulate(map(len, records)))
    data.seek(8)
    while start := data.read(3):
        length, flags = unpack("<HB", start)
        run_count = int.from_bytes(data.read(2 if flags & 0x08 else 0), "little")
        phonetic_size = int.from_bytes(data.read(4 if flags & 0x04 else 0), "little")
        wide = b""
        while missing := length - len(wide) // 2:
            # Characters that go on in the next record say again how many bytes each takes.
            if data.tell() in ends:
                flags = data.read(1)[0]
            room = ends[bisect_left(ends, data.tell())] - data.tell()
            part = data.read(min(room, missing << (flags & 1)))
            wide += part if flags & 1 else part.decode("latin-1").encode("utf-16-le")
        changes = [(0, -1), *iter_unpack("<HH", data.read(4 * run_count)), (length, -1)]
        data.read(phonetic_size)
        yield [
            (_text(wide[2 * first :], 1, last - first), fonts.get(font))
            for (first, font), (last, _) in pairwise(changes)
        ]


def _records(stream: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    """Yields (type, data) for each record of the section at this offset, without its charts.

    A record that continues the shared texts is given their type.
    """
    depth = kind = 0
    while True:
        stated_kind, length = unpack_from("<HH", stream, position)
        kind = _TEXTS if (kind, stated_kind) == (_TEXTS, _CONTINUE) else stated_kind
        depth += {_BOF: 1, _EOF: -1}.get(kind, 0)
        if depth <= 0:
            return
        if depth == 1:
            yield kind, stream[position + 4 : position + 4 + length]
        position += 4 + length


def _text(data: bytes, flags: int, length: int) -> str:
    """The first `length` characters of the data. Bit 0 of `flags` means two bytes for each."""
    wide = flags & 1
    return data[: length << wide].decode("utf-16-le" if wide else "latin-1", errors="replace")
