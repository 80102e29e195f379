"""Finding the single indents in the export of a hardness tester or a nanoindenter."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import zip_longest

from alloyloop.adapters.instruments.blocks import Blocks
from alloyloop.adapters.instruments.points import (
    Rows,
    is_counter,
    is_shifted,
    name_column,
    padded,
    statistic,
    with_unit_row,
)
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.statistics import statistic_in, statistic_of_row
from alloyloop.domain.quantities.units import is_unit
from alloyloop.domain.spec.campaign import Spec

HARDNESS, MODULUS, REDUCED = "hardness", "modulus", "reduced modulus"
_SCALE = re.compile(
    r"(?i)(?<![a-z])(?:(HV|HK|HBW?|VHN)[ _]?(\d+(?:[.,]\d+)?(?:/\d+(?:[.,]\d+)?)?)?"
    r"|(HR ?(?:[A-H]|[134][05] ?[NT]))W?)(?![a-z])"
)
_SCALE_NAMES = {"vickers": "HV", "knoop": "HK", "brinell": "HB"}
_STRESS = re.compile(r"(?i)(?<![a-z])([GM]Pa|N/mm(\^?2|²)|kgf?/mm(\^?2|²))(?![a-z])")
_KINDS = {
    HARDNESS: r"(vickers|knoop|brinell|rockwell|micro|mikro|nano|indentation|eindring)*"
    r"(hardness|h(ä|ae)rte(wert)?)(hit|h|vickers)?|vickers|h?v?it|hvit",
    MODULUS: r"(youngs?|elastic|indentation|e)*modulus(eit|e)?|eit|(e|eindring|elastizitäts)modul",
    REDUCED: r"(reduced|red)(youngs?|elastic)?modulus(er)?|reduziertere?modul",
}
_SYMBOLS = {"h": HARDNESS, "e": MODULUS, "er": REDUCED}
"""The results that single letters stand for, if they are beside a unit of stress."""
_FILLER = re.compile(
    r"\(.*?\)|\[.*?\]|\b(avg|average|mean|value|number|measured|result|wert|o&p|in"
    r"|(at|from) (max(imum)? load|unload\w*)|over defined range)\b"
)
"""Matches the parts of a header that do not change which result it names."""
_REPEAT = re.compile(r"(.*?)[ _#.]*(\d{1,3})( ?[(\[].*[)\]])?")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?( ?H[VKBR].*)?")
_FIRST = re.compile(r"(?i)(data|daten|measurement|messung) ?[:#] ?1")
_MOST_LINES_ABOVE = 150


@dataclass
class Indents:
    """A table with one row for each indent."""

    header: list[str]
    rows: Rows = field(default_factory=list)
    around: Rows = field(default_factory=list)
    """The lines of the table's header block."""
    is_rearranged: bool = False
    """Whether rows or columns had to be dropped, turned or named."""
    is_shifted: bool = False
    """Whether the cells of some row may not be under their titles."""


def scale_in(text: str) -> tuple[str, str]:
    """The hardness scale or unit that a text states, and its load: `HV0,5` gives HV and 0.5.

    Each is an empty string if the text does not state it.
    """
    if stress := _STRESS.search(text):
        return stress[0], ""
    if not (match := _SCALE.search(re.sub(r"(?i)rockwell[ -]?(?=[a-h]\b)", "HR", text))):
        return next((name for word, name in _SCALE_NAMES.items() if word in text.lower()), ""), ""
    scale = (match[1] or match[3]).upper().replace(" ", "")
    load = (match[2] or "").replace(",", ".")
    if load and "/" not in load:
        # HV05 is a usual way to write HV 0.5.
        load = f"{float(re.sub(r'^0(?=[0-9])', '0.', load)):g}"
    return {"VHN": "HV", "HBW": "HB"}.get(scale, scale), load


@lru_cache(maxsize=4096)
def kind_of(title: str) -> str:
    """What a column with this header holds: `HARDNESS`, `MODULUS`, `REDUCED` (modulus) or ""."""
    text = title[:100].lower().replace("_", " ")
    if re.search(r"\b(sd|std|dev\w*|err\w*|conver\w*|umw\w*|umgew\w*|limit|min)\b|[*/]\D?$", text):
        return ""
    word = re.sub(r"[\s.:,/'’-]", "", _FILLER.sub("", _STRESS.sub("", _SCALE.sub("", text))))
    if not word or word in ("hardness", "micro"):
        return HARDNESS if word == "hardness" or _SCALE.search(text) else ""
    kinds = (kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, word))
    return next(kinds, _SYMBOLS.get(word, "") if _STRESS.search(text) else "")


def indents_in(blocks: Blocks, spec: Spec) -> list[Indents]:
    """The tables of indents in a file. A sheet has several if each specimen has a header row."""
    indents: list[Indents] = []
    for rows in blocks.sheets():
        if stacked := _unstacked(rows):
            indents += _tables(stacked, spec, blocks, is_transposed=True)
        else:
            tables = list(_tables(rows, spec, blocks))
            indents += tables or _tables(_transposed(rows), spec, blocks, is_transposed=True)
    return indents


def _tables(
    rows: Rows, spec: Spec, blocks: Blocks, is_transposed: bool = False
) -> Iterator[Indents]:
    """Yields the tables of indents in one sheet's rows. `is_transposed` sets `is_rearranged`."""
    starts: list[tuple[int, list[str], int]] = []
    for position in range(len(rows) - 1):
        if position > _MOST_LINES_ABOVE and not starts:
            return
        if header_and_height := _header_at(rows, position):
            starts.append((position, *header_and_height))
    above = rows[: starts[0][0]] if starts else []
    for (position, header, height), following in zip_longest(starts, starts[1:]):
        body = rows[position + height : following[0] if following else None]
        table = Indents(header, [], above, is_transposed or height > 1 or len(starts) > 1)
        above = _fill(table, body, spec, blocks)
        if not following and len(starts) == 1:
            table.around += above
        if table.rows:
            yield _one_indent_a_row(table)


def _header_at(rows: Rows, position: int) -> tuple[list[str], int] | None:
    """Returns (headers, number of header rows) if a table starts at `rows[position]`; else None."""
    titles, below = rows[position], rows[position + 1]
    if any(map(_NUMBER.fullmatch, titles)) and not _repeats(titles):
        return None
    units = [cell.strip("[]() ") for cell in below if cell.strip("[]()- ")]
    has_units = any(map(is_unit, units)) and not any(map(_NUMBER.fullmatch, below))
    header, height = (with_unit_row(titles, below), 2) if has_units else (list(titles), 1)
    columns = [n for n, title in enumerate(header) if kind_of(title)] + _repeats(header)
    if (
        not columns
        and any(map(_is_method, header))
        and _are_indents(header, rows, position + height)
    ):
        columns = [n for n, title in enumerate(header) if is_bare_result(title)]
    # In a header block, `Method, HV 1` may stand over `Dwell time, 10`.
    filled = [title for title in titles if title]
    is_entry = len(filled) == 2 and (_is_method(filled[0]) or filled[0].endswith(":"))
    if (is_entry and _SCALE.fullmatch(filled[1])) or any(re.search(r": \S", t) for t in filled[:1]):
        return None
    data = [padded(row, len(header)) for row in rows[position + height : position + height + 5]]
    if len(filled) == 1 and data and sum(map(bool, rows[position + height])) > 1:
        return None
    has_numbers = any(_NUMBER.fullmatch(row[n]) for row in data for n in columns)
    is_data = statistic_of_row(titles[:1]) and len(filled) < 3
    return (header, height) if has_numbers and not is_data else None


def is_bare_result(title: str) -> bool:
    """Whether a header is a word like `Value` or `Result`, which does not say what was measured."""
    return parse_header(title).key in ("value", "result", "wert", "messwert", "ergebnis")


def _are_indents(header: list[str], rows: Rows, first: int) -> bool:
    """Whether the `Result` or `Value` column holds hardness, judged by the 50 rows from `first`.

    Each of them that has a number and a method must name hardness or a hardness scale.
    """
    methods = [n for n, title in enumerate(header) if _is_method(title)]
    results = [n for n, title in enumerate(header) if is_bare_result(title)]
    body = (padded(row, len(header)) for row in rows[first : first + 50] if results)
    stated = [
        any(scale_in(cell)[0].startswith("H") or kind_of(cell) == HARDNESS for cell in row)
        for row in body
        if any(_NUMBER.fullmatch(row[n]) for n in results) and any(row[n] for n in methods)
        if not statistic_of_row(row)
    ]
    return bool(stated) and all(stated)


def _is_method(title: str) -> bool:
    """Whether a column with this header holds the test method, the hardness scale or the unit."""
    return bool(re.search(r"(?i)method|scale|skala|verfahren|\bunit|einheit|test ?type", title))


def _fill(table: Indents, body: Rows, spec: Spec, blocks: Blocks) -> Rows:
    """Adds the indents in `body` to the table, and returns the lines that are no indents.

    A specimen that is named only on its first row is named on all of its rows.
    """
    width, others = len(table.header), list[list[str]]()
    rows = [padded(row, width) for row in body]
    readings = [row for row in rows if not statistic(table.header, row)]
    named = name_column(table.header, readings, spec)[0]
    counters = [n for n, title in enumerate(table.header) if is_counter(title) and n != named]
    counters = [n for n in counters if any(row[n].isdigit() for row in rows[:2])]
    name = ""
    for position, (row, written) in enumerate(zip(rows, body, strict=True)):
        filled = [cell for cell in row if cell]
        if sum(map(bool, map(statistic_in, filled[:6]))) > 1 and not _NUMBER.match(filled[-1]):
            table.is_rearranged = True
            return others + body[position:]  # This is the header of a table of statistics.
        is_summary = bool(statistic(table.header, row))
        if named is not None and row[named] and not is_summary:
            name = row[named]
        # Whatever a summary is called, it has no number among the indents.
        is_summary |= bool(counters) and not any(re.search(r"\d", row[n]) for n in counters)
        is_text = not any(map(_NUMBER.fullmatch, row)) and len(filled) < min(width, 3)
        if is_summary or is_text or (filled[:1] and filled[0].endswith(":")):
            others.append(row)
            table.is_rearranged |= is_summary
            continue
        if named is not None and name and not row[named]:
            row[named], table.is_rearranged = name, True
        table.rows.append(row)
        table.is_shifted |= is_shifted(written, width, blocks)
    return others


def _repeats(header: Sequence[str]) -> list[int]:
    """The positions of columns that hold a row's several indents, like `HV1, HV2, HV3`."""
    numbered = [(n, match) for n, title in enumerate(header) if (match := _REPEAT.fullmatch(title))]
    for word in dict.fromkeys(match[1] for _, match in numbered):
        same = [(n, int(match[2])) for n, match in numbered if match[1] == word]
        counts = [number for _, number in same] == list(range(1, len(same) + 1))
        # HV1 and HV2 alone may be two loads.
        fewest = 3 if _SCALE.fullmatch(word) and not any(map(statistic_in, header)) else 2
        is_named = kind_of(word) == HARDNESS or is_counter(word) or is_bare_result(word)
        if counts and len(same) >= fewest and is_named:
            return [n for n, _ in same]
    return []


def _one_indent_a_row(table: Indents) -> Indents:
    """The table with columns like `HV1, HV2, HV3` turned into one row for each indent.

    Columns of their statistics, such as the mean, are dropped.
    """
    if not (columns := _repeats(table.header)):
        return table
    word = _REPEAT.sub(r"\1\3", table.header[columns[0]])
    results = [title for title in table.header if kind_of(title) == HARDNESS]
    texts = [word, *results, *(cell for line in table.around for cell in line)]
    texts += [cell for n, cell in enumerate(table.rows[0]) if _is_method(table.header[n])]
    if not any(kind_of(text) == HARDNESS or _SCALE.search(text) for text in texts):
        return Indents(table.header)
    scale = " ".join(scale_in(word if kind_of(word) else " ".join([word, *results]))).strip()
    kept = [
        n
        for n, title in enumerate(table.header)
        if n not in columns and kind_of(title) != HARDNESS and not statistic_in(title)
    ]
    header = [*(table.header[n] for n in kept), f"Hardness ({scale})" if scale else "Hardness"]
    # The row's other results were measured once.
    rows = [
        [
            *("" if repeat != columns[0] and kind_of(table.header[n]) else row[n] for n in kept),
            row[repeat],
        ]
        for row in table.rows
        for repeat in columns
    ]
    return Indents(header, rows, table.around, True, table.is_shifted)


def _transposed(rows: Rows) -> Rows:
    """The rows of a table that has a column for each indent, transposed. Empty for any other."""
    rows = rows[:_MOST_LINES_ABOVE]
    for position, row in enumerate(rows):
        count = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
        if position and count > 2 and kind_of(" ".join(row[: len(row) - count])):
            wide = [line for line in rows if sum(map(bool, line)) >= count]
            # Only labels can tell indents from their mean, or from other samples.
            if wide[0] is not row and is_counter(wide[0][0] or "No"):
                titles, *columns = map(list, zip_longest(*wide, fillvalue=""))
                titles[0] = titles[0] or "No"
                return [*(line for line in rows[:position] if line not in wide), titles, *columns]
    return []


def _unstacked(rows: Rows) -> Rows:
    """Rearranges a report that lists one result after the other into a row for each indent.

    In such a report, each list starts beside the result's name, with the unit below that, and each
    specimen has a column. For any other layout, an empty list is returned.
    """
    starts = [n for n, row in enumerate(rows) if row[2:] and row[0] and _FIRST.fullmatch(row[1])]
    if not starts or starts[0] > _MOST_LINES_ABOVE:
        return []
    titles, indents = [], dict[tuple[int, str], dict[int, str]]()
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        titles.append(" ".join(row[0] for row in rows[start : min(start + 2, end)]).strip())
        for row in (row for row in rows[start:end] if row[2:] and re.search(r"\d$", row[1])):
            for column in (n for n in range(2, len(row)) if row[n]):
                indents.setdefault((column, row[1]), {})[len(titles) - 1] = row[column]
    names = rows[starts[0] - 1] if starts[0] else []
    body = [
        ["".join(names[column : column + 1]), *(cells.get(n, "") for n in range(len(titles)))]
        for (column, _), cells in sorted(indents.items(), key=lambda pair: pair[0][0])
    ]
    return [*rows[: max(starts[0] - 1, 0)], ["Specimen", *titles], *body]
