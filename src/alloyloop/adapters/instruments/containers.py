"""Reading XML and zip archives within limits. Nothing is unpacked to disk, or fetched."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import count
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile
from zlib import error as BadStream

from alloyloop.domain.errors import Refusal

MAX_MEMBERS = 1000
MAX_UNPACKED = 50 * 2**20
"""The most bytes that one member of an archive may unpack to."""
MAX_ELEMENTS = 500_000


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Turns the errors from a broken archive, XML text or number into a refusal.

    `kind` is the format's name in the message, like `RASX`.
    """
    broken = BadZipFile, BadStream, EOFError, RuntimeError, expat.ExpatError
    try:
        yield
    except (*broken, LookupError, ValueError):
        raise Refusal(
            f"It is damaged, or is a kind of {kind} file that alloyloop does not know. "
            "Export it again, or as an xy file."
        ) from None


def open_archive(content: bytes) -> ZipFile:
    """The bytes opened as a zip archive. Refuses one with more than `MAX_MEMBERS` members."""
    if len((archive := ZipFile(BytesIO(content))).namelist()) > MAX_MEMBERS:
        raise Refusal(f"It has more than the limit of {MAX_MEMBERS:,} members, so it is not read.")
    return archive


def member(archive: ZipFile, name: str) -> bytes:
    """The unpacked bytes of the archive's file `name`. Refuses more than `MAX_UNPACKED` bytes.

    The limit holds whatever size the archive states.
    """
    if archive.getinfo(name).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile("Python unpacks the other methods without a limit.")
    with archive.open(name) as stream:
        if len(content := stream.read(MAX_UNPACKED + 1)) > MAX_UNPACKED:
            raise Refusal(f"It unpacks to more than {MAX_UNPACKED >> 20} MB, so it is not read.")
    return content


def parse_xml(content: bytes) -> Element:
    """The root element of an XML text, with its tags as written and no namespaces resolved.

    A DOCTYPE is refused, so there are no entities to expand. So are more than `MAX_ELEMENTS`
    elements.
    """
    builder, parser, elements = TreeBuilder(), expat.ParserCreate(), count(1)

    def refuse_doctype(*_: object) -> None:
        raise Refusal("Its XML has a DOCTYPE, which is not safe to read.")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if next(elements) > MAX_ELEMENTS:
            raise Refusal(f"Its XML has more than {MAX_ELEMENTS:,} elements, so it is not read.")
        builder.start(tag, attributes)

    parser.StartDoctypeDeclHandler, parser.buffer_text = refuse_doctype, True
    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(content, True)
    return builder.close()


def texts(root: Element, *paths: str) -> list[str]:
    """The stripped texts of all the elements at these paths, without the blank ones."""
    return [
        text
        for path in paths
        for element in root.iterfind(path)
        if (text := (element.text or "").strip())
    ]
