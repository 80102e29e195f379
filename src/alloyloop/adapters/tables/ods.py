"""How the cells of an OpenDocument spreadsheet are shown."""

import re
from itertools import product
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from alloyloop.adapters.tables.worksheets import Marks, check_size


def ods_marks(archive: ZipFile) -> dict[str, Marks]:
    sheets: dict[str, Marks] = {}
    struck: set[str] = set()
    marks, row, by_column = Marks(), 1, list[str]()
    for part in (name for name in ("styles.xml", "content.xml") if name in archive.namelist()):
        with archive.open(part) as file:
            for _, element in iterparse(file):
                tag, said = element.tag.rpartition("}")[2], _attributes(element)
                if tag == "style" and _is_struck(element, struck):
                    struck.add(said["name"])
                elif tag == "table-column":
                    count = min(int(said.get("number-columns-repeated", 1)), 2**14)
                    by_column += [said.get("default-cell-style-name", "")] * count
                elif tag == "table-row":
                    rows = range(row, row + int(said.get("number-rows-repeated", 1)))
                    _mark_rows(element, rows, marks, struck, by_column)
                    row = rows.stop
                    element.clear()
                elif tag == "table":
                    sheets.setdefault(said.get("name", ""), marks)
                    marks, row, by_column = Marks(), 1, []
    return sheets


def _mark_rows(
    element: Element, rows: range, marks: Marks, struck: set[str], by_column: list[str]
) -> None:
    start = 0
    for cell in element:
        said = _attributes(cell)
        columns = range(start, start := start + int(said.get("number-columns-repeated", 1)))
        shown = "".join(text for line in cell.iterfind("{*}p") for text in line.itertext())
        if not (shown or said.keys() & {"value-type", "formula"}):
            continue
        marks.reach(rows[-1], columns[-1])
        check_size(marks.height * marks.width)
        if _attributes(element).get("visibility") == "collapse":
            marks.hidden_rows.update(rows)
        if (spanned := int(said.get("number-rows-spanned", 1))) > 1:
            marks.merged.append(((rows[0], columns[0]), rows[0] + spanned - 1))
        kinds = {value for key, value in cell.attrib.items() if key.endswith("}value-type")}
        for place in product(rows, columns):
            if said.get("style-name", "".join(by_column[place[1] : place[1] + 1])) in struck:
                marks.struck.add(place)
            if "percentage" in kinds:
                marks.percent.add(place)
            if "formula" in said and ("error" in kinds or re.match(r"#[A-Z]|Err:", shown)):
                marks.replaced[place] = shown if shown.startswith("#") else f"#{shown}"
            elif not kinds:
                marks.replaced[place] = shown or "=" + said["formula"].partition("=")[2]


def _is_struck(style: Element, struck: set[str]) -> bool:
    for text in style.iterfind("{*}text-properties"):
        if line := _attributes(text).get("text-line-through-style"):
            return line != "none"
    return _attributes(style).get("parent-style-name") in struck


def _attributes(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
