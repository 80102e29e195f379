"""Lays out prose and tables as lines of text that fit a terminal's width."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import ceil

from rich.cells import cell_len, chop_cells

_GAP = "  "
_NARROWEST_FOLD = 16
"""Cells are not folded to fewer characters than this, so that ids stay whole."""
_COMMAND = re.compile(r"(?:^ *|(?<=: ))alloyloop [a-z]")
_AFTER_A_BREAK = re.compile(r"(?<=[ _/-])(?<![ (]-)(?<!^-)(?<!\de-)(?<!% )")
"""Where a cell may be folded: after a space, an underscore, a slash, or a dash that is no sign."""


@dataclass(frozen=True)
class TextColumn:
    """A table's column, with its cells as text."""

    header: str
    cells: Sequence[str]

    @property
    def width(self) -> int:
        """The width at which neither the header nor any cell is folded."""
        return max(cell_len(self.header), self.least_width)

    @property
    def least_width(self) -> int:
        """The width at which no cell is folded, though the header may take several lines."""
        lines = [line for cell in self.cells for line in cell.splitlines()]
        words = [word.rstrip() for word in _AFTER_A_BREAK.split(self.header)]
        return max(map(cell_len, [*lines, *words]))


def wrapped(message: str, width: int) -> list[str]:
    """The lines of a message, broken between words to fit the width.

    A command is never broken, so that it can be copied. The terminal wraps it if it is too long.
    """
    lines = []
    for line in message.split("\n"):
        if cell_len(line) <= width:
            lines.append(line)
        elif not (command := _COMMAND.search(line)):
            lines += _wrapped_prose(line, width)
        elif lead_in := line[: command.start()]:
            lines += [*_wrapped_prose(lead_in, width), f"  {line[command.start() :]}"]
        else:
            lines.append(line)
    return lines


def height(message: str, width: int) -> int:
    """How many lines of a terminal of this width the message takes."""
    return sum(ceil(cell_len(line) / width) or 1 for line in wrapped(message, width))


def fits(columns: Sequence[TextColumn], width: int) -> bool:
    """Whether a table of these columns fits the width without folding any cell."""
    return _total([column.least_width for column in columns if any(column.cells)]) <= width


def table_text(columns: Sequence[TextColumn], width: int) -> tuple[str, list[str]]:
    """The text of a table's header, and that of each of its rows. Empty columns are left out.

    To fit the width, the headers are folded first, and then the widest cells. If the columns are
    still too many, there is no header, and each row names its own cells.
    """
    columns = [column for column in columns if any(column.cells)]
    headers = [column.header for column in columns]
    rows = list(zip(*(column.cells for column in columns), strict=True))
    widths = [column.width for column in columns]
    _shrink(widths, [column.least_width for column in columns], width)
    _shrink(widths, [_NARROWEST_FOLD] * len(columns), width)
    if _total(widths) > width:
        return "", [_named_cells(headers, row, width) for row in rows]
    return _row_text(headers, widths), [_row_text(row, widths) for row in rows]


def _wrapped_prose(line: str, width: int) -> list[str]:
    return textwrap.wrap(
        line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def _total(widths: Sequence[int]) -> int:
    """The width of a table whose columns have these widths."""
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _shrink(widths: list[int], floors: Sequence[int], limit: int) -> None:
    """Narrows the widest columns in place, down to `floors`, until the table fits `limit`."""
    for _ in range(_total(widths) - limit):
        shrinkable = [index for index, floor in enumerate(floors) if widths[index] > floor]
        if not shrinkable:
            return
        widths[max(shrinkable, key=widths.__getitem__)] -= 1


def _row_text(cells: Sequence[str], widths: Sequence[int]) -> str:
    """One row of a table, on as many lines as its tallest folded cell needs."""
    folded = [_folded(cell, width) for cell, width in zip(cells, widths, strict=True)]
    lines = []
    for parts in zip_longest(*folded, fillvalue=""):
        padded = (
            part + " " * (width - cell_len(part)) for part, width in zip(parts, widths, strict=True)
        )
        lines.append(_GAP.join(padded).rstrip())
    return "\n".join(lines)


def _folded(cell: str, width: int) -> list[str]:
    """The lines of a cell in a column of this width."""
    lines: list[str] = []
    for paragraph in cell.splitlines():
        lines.append("")
        for word in _AFTER_A_BREAK.split(paragraph):
            if cell_len((lines[-1] + word).rstrip()) <= width:
                lines[-1] += word
                continue
            if not lines[-1]:
                lines.pop()
            lines += chop_cells(word, width) if cell_len(word.rstrip()) > width else [word]
    return [line.rstrip() for line in lines]


def _named_cells(headers: Sequence[str], row: Sequence[str], width: int) -> str:
    """One row as prose, like `sample: A7; hardness: 350`."""
    pairs = [
        f"{header}: {cell}" if header else cell
        for header, cell in zip(headers, row, strict=True)
        if cell
    ]
    return "\n".join(_wrapped_prose("; ".join(pairs), width))
