"""How the cells of an xlsx workbook are shown."""

import posixpath
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from alloyloop.adapters.tables.worksheets import Run, Style, Worksheet, shows_percent

_BOOK = "xl/workbook.xml"
_TRUE = ("1", "true")


def xlsx_marks(archive: ZipFile) -> dict[str, Worksheet]:
    """The sheets of an xlsx workbook by name, with formatting such as strike-out but no values."""
    book, parts = fromstring(archive.read(_BOOK)), _links(archive, _BOOK, "worksheet")
    # Libraries that cannot calculate save 0 for each formula, and ask for this to be done.
    stale = any(settings.get("fullCalcOnLoad") in _TRUE for settings in book.iterfind("{*}calcPr"))
    styles = [style for root in _parts(archive, _BOOK, "styles") for style in _styles(root)]
    texts = [_runs(text) for root in _parts(archive, _BOOK, "sharedStrings") for text in root]
    return {
        sheet.attrib["name"]: _marks(archive, parts[link], dict(enumerate(styles)), texts, stale)
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id") and link in parts
    }


def _marks(
    archive: ZipFile, part: str, styles: dict[int, Style], texts: list[list[Run]], stale: bool
) -> Worksheet:
    """The sheet in the archive's XML file `part`, with its formatting but no values.

    With `stale`, a formula whose saved value is 0 counts as never calculated.
    """
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    sheet, number = Worksheet(), 0
    for _, element in iterparse(archive.open(part)):
        space, _, tag = element.tag.partition("}")
        if tag != "row" or "drawing" in space:
            continue
        number, column = int(element.get("r", number + 1)), 0
        if element.get("hidden") in _TRUE:
            sheet.hidden_rows.add(number)
        for cell in element:
            column = coordinate_to_tuple(name)[1] if (name := cell.get("r")) else column + 1
            value, formula = cell.findtext(space + "}v"), cell.findtext(space + "}f")
            runs = texts[int(value)] if value and cell.get("t") == "s" else []
            if (inline := cell.find(space + "}is")) is not None:
                runs = _runs(inline)
            if len(cell):
                sheet.note((number, column - 1), styles.get(int(cell.get("s", 0)), Style()), runs)
            is_unsaved = not value or (stale and value in ("0", "0.0"))
            if formula is not None and is_unsaved and cell.get("t") != "str":
                sheet.replaced[number, column - 1] = f"={formula}"
        element.clear()
    # The last element is the whole sheet.
    for merged in element.iterfind("{*}mergeCells/{*}mergeCell"):
        left, top, _, bottom = range_boundaries(merged.attrib["ref"])
        sheet.merged.append(((top or 1, (left or 1) - 1), bottom or number))
    for root in (element, *_parts(archive, part, "table")):
        for switched_on in root.iterfind("{*}autoFilter/{*}filterColumn/*/../.."):
            _, top, _, bottom = range_boundaries(switched_on.attrib["ref"])
            sheet.hidden_rows -= {*range((top or 1) + 1, (bottom or number) + 1)}
    return sheet


def _styles(root: Element) -> list[Style]:
    """The cell styles of a workbook, in the order in which cells refer to them."""
    fonts = [_font(font) for font in root.iterfind("{*}fonts/{*}font")] or [Style()]
    listed = root.iterfind("{*}numFmts/{*}numFmt")
    formats = {int(entry.attrib["numFmtId"]): entry.attrib["formatCode"] for entry in listed}
    return [
        fonts[int(entry.get("fontId", 0))]._replace(
            percent=shows_percent(int(entry.get("numFmtId", 0)), formats)
        )
        for entry in root.iterfind("{*}cellXfs/{*}xf")
    ]


def _font(font: Element) -> Style:
    """The style that a font gives: whether it is struck out, and whether it is a superscript."""
    struck = any(line.get("val", "1") in _TRUE for line in font.iterfind("{*}strike"))
    return Style(struck, font.find("{*}vertAlign[@val='superscript']") is not None)


def _runs(text: Element) -> list[Run]:
    """The parts of a rich text, each with its style; an empty list for a plain text."""
    runs: list[Run] = [
        (run.findtext("{*}t", ""), next(map(_font, run.iterfind("{*}rPr")), None))
        for run in text.iterfind("{*}r")
    ]
    return [(text.findtext("{*}t", ""), None), *runs] if runs else []


def _parts(archive: ZipFile, part: str, kind: str) -> list[Element]:
    """The XML roots of the files that the archive's file `part` links to as `kind`."""
    return [fromstring(archive.read(path)) for path in _links(archive, part, kind).values()]


def _links(archive: ZipFile, part: str, kind: str) -> dict[str, str]:
    """By link id, the paths of the archive's files that the file `part` links to as `kind`."""
    folder, name = posixpath.split(part)
    if (listing := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return {}
    return {
        link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
        for link in fromstring(archive.read(listing))
        if link.attrib["Type"].endswith(f"/{kind}") and (target := link.get("Target"))
    }
