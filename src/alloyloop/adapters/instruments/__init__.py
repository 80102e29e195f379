"""The formats of instruments' own files: those built in, and those that other packages add."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.inbox import is_document
from alloyloop.adapters.instruments.protocol import Format, RawFile, Reading, Trace
from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.errors import Refusal

__all__ = ["Format", "RawFile", "Reading", "Table", "Trace", "read_raw"]

GROUP = "alloyloop.formats"
BUILT_IN = ("xrdml", "rasx", "brml", "xy", "curves", "hardness", "analysis", "key_values")
"""The modules of this package, in the order in which they are asked. Any kind of file may hold keys
and values, so those come last."""
UNREAD = "file"
"""The kind of a file that no format has read."""


def read_raw(file: RawFile) -> Reading | None:
    """What the first format that knows the file finds in it. Plug-ins are asked first."""
    if len(file.content) > MAX_BYTES:
        return None
    for name, one in _plug_ins():
        try:
            if reading := _asked(one, file):
                return reading
        except Exception as error:  # Another package's fault must not stop a tick.
            raise Refusal(f"{file.name}: the format {name} failed on it ({error!r}).") from error
    built_in = () if is_document(file.name) else BUILT_IN
    readings = (_asked(import_module(f"{__name__}.{name}"), file) for name in built_in)
    return next(filter(None, readings), None)


def _asked(one: Format, file: RawFile) -> Reading | None:
    try:
        return one.read(file)
    except Refusal as refusal:
        return Reading(UNREAD, remarks=[str(refusal).removeprefix(f"{file.name}: ")])


@cache
def _plug_ins() -> list[tuple[str, Format]]:
    return [(point.name, point.load()) for point in entry_points(group=GROUP)]
