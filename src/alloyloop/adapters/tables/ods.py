"""How the cells of an OpenDocument spreadsheet are shown."""

import re
from collections.abc import Iterator
from itertools import product
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from alloyloop.adapters.tables.worksheets import Run, Style, Worksheet, check_size

Styles = dict[str, dict[str, bool]]
"""By name, the fields of `Style` that a named style sets."""


def ods_marks(archive: ZipFile) -> dict[str, Worksheet]:
    """The sheets of an ods workbook by name, with formatting such as strike-out but no values."""
    sheets: dict[str, Worksheet] = {}
    styles: Styles = {}
    sheet, row, by_column = Worksheet(), 1, list[str]()
    for part in (name for name in ("styles.xml", "content.xml") if name in archive.namelist()):
        for _, element in iterparse(archive.open(part)):
            tag, attributes = element.tag.rpartition("}")[2], _attributes(element)
            if tag == "style":
                inherited = styles.get(attributes.get("parent-style-name", ""), {})
                styles[attributes["name"]] = inherited | dict(_settings(element))
            elif tag == "table-column":
                count = min(int(attributes.get("number-columns-repeated", 1)), 2**14)
                by_column += [attributes.get("default-cell-style-name", "")] * count
            elif tag == "table-row":
                rows = range(row, row := row + int(attributes.get("number-rows-repeated", 1)))
                _mark_rows(element, rows, sheet, styles, by_column)
                element.clear()
            elif tag == "table":
                sheets.setdefault(attributes.get("name", ""), sheet)
                sheet, row, by_column = Worksheet(), 1, []
    return sheets


def _mark_rows(
    element: Element, rows: range, sheet: Worksheet, styles: Styles, by_column: list[str]
) -> None:
    """Notes in `sheet` the formatting of one XML row: hidden, merged, struck out and so on.

    The element may be repeated, and `rows` has the numbers of all the rows that it covers.
    `by_column` has the name of each column's default style.
    """
    filled = list(_filled_cells(element))
    if filled:
        check_size(max(sheet.height, rows[-1]) * max(sheet.width, filled[-1][1].stop))
    for cell, columns, shown in filled:
        attributes, lines = _attributes(cell), cell.findall("{*}p")
        if _attributes(element).get("visibility") == "collapse":
            sheet.hidden_rows.update(rows)
        if (spanned := int(attributes.get("number-rows-spanned", 1))) > 1:
            sheet.merged.append(((rows[0], columns[0]), rows[0] + spanned - 1))
        kinds = {value for key, value in cell.attrib.items() if key.endswith("}value-type")}
        for position in product(rows, columns):
            if "formula" in attributes and ("error" in kinds or re.match(r"#[A-Z]|Err:", shown)):
                sheet.replaced[position] = shown if shown.startswith("#") else f"#{shown}"
            elif not kinds:
                # A formula that gave empty text has an empty paragraph; an uncalculated one, none.
                sheet.replaced[position] = (
                    shown if lines else "=" + attributes["formula"].partition("=")[2]
                )
            name = attributes.get("style-name", "".join(by_column[position[1] : position[1] + 1]))
            style = Style(percent="percentage" in kinds, **styles.get(name, {}))
            runs = [run for line in lines for run in (*_runs(line, style, styles), ("\n", None))]
            sheet.note(position, style, runs)


def _filled_cells(row: Element) -> Iterator[tuple[Element, range, str]]:
    """Yields each cell of an XML row that holds something, with its columns and its text."""
    start = 0
    for cell in row:
        attributes = _attributes(cell)
        columns = range(start, start := start + int(attributes.get("number-columns-repeated", 1)))
        shown = "\n".join("".join(line.itertext()) for line in cell.findall("{*}p"))
        if shown or attributes.keys() & {"value-type", "formula"}:
            yield cell, columns, shown


def _runs(element: Element, style: Style, styles: Styles) -> Iterator[Run]:
    """Yields the parts of a paragraph or span as (text, style). `style` is what it inherits."""
    style = style._replace(**styles.get(_attributes(element).get("style-name", ""), {}))
    is_space = element.tag.endswith(("}s", "}tab", "}line-break"))
    yield " " if is_space else element.text or "", style
    for child in element:
        yield from _runs(child, style, styles)
        yield child.tail or "", style


def _settings(style: Element) -> Iterator[tuple[str, bool]]:
    """Yields (field of `Style`, value) for each field that a style element sets."""
    for attributes in map(_attributes, style.iterfind("{*}text-properties")):
        # LibreOffice may write only one of the two.
        if line := attributes.get("text-line-through-style") or attributes.get(
            "text-line-through-type"
        ):
            yield "struck", line != "none"
        if position := attributes.get("text-position"):
            # It starts with "super", "sub", or the height above the line in percent.
            yield "superscript", bool(re.match(r"super|[0.]*[1-9]", position))


def _attributes(element: Element) -> dict[str, str]:
    """An element's attributes, by their names without the namespace."""
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
