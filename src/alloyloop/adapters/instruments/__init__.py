"""The readers of instrument files: those that are built in, and those that other packages add."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.inbox import is_document
from alloyloop.adapters.instruments.protocol import Format, RawFile, Reading, Trace
from alloyloop.adapters.tables.cells import Table
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal

__all__ = ["Format", "RawFile", "Reading", "Table", "Trace", "read_raw"]

GROUP = "alloyloop.formats"
"""The entry point group under which a package registers a format."""
BUILT_IN = ("xrdml", "rasx", "brml", "xy", "curves", "hardness", "analysis", "key_values")
"""The modules of the built-in formats, in the order in which they are tried.

Any kind of file may hold keys and values, so that format comes last.
"""
UNREAD = "file"
"""The kind of a file that no format has read."""


def read_raw(file: RawFile) -> Reading | None:
    """What the first format that recognises the file reads from it, or None. Plug-ins come first.

    A file larger than `MAX_BYTES` gives None.
    """
    if len(file.content) > MAX_BYTES:
        return None
    for name, plug_in in _plug_ins():
        try:
            if reading := _read_with(plug_in, file):
                return reading
        except Exception as error:  # Another package's fault must not stop a tick.
            cause = f"the format {name} failed on it ({error!r})."
            raise Refusal(cause, place=Place(file.name)) from error
    built_in = () if is_document(file.name) else BUILT_IN
    readings = (_read_with(import_module(f"{__name__}.{name}"), file) for name in built_in)
    return next(filter(None, readings), None)


def _read_with(file_format: Format, file: RawFile) -> Reading | None:
    """The format's reading of the file. A refusal becomes a reading with a remark and no value."""
    try:
        return file_format.read(file)
    except Refusal as refusal:
        # The remark is always shown beside the file's name.
        places = [place for place in map(str, refusal.places) if place != file.name]
        lines = [": ".join([*places, refusal.cause]), *map(str, refusal.remedies)]
        return Reading(UNREAD, remarks=["\n".join(lines)])


@cache
def _plug_ins() -> list[tuple[str, Format]]:
    """The name and the loaded object of each format that an installed package has registered."""
    return [(point.name, point.load()) for point in entry_points(group=GROUP)]
