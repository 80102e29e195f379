"""What a format of instrument files is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Protocol

from alloyloop.adapters.files import decode_with_remark
from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.campaign import Spec


@dataclass(frozen=True)
class RawFile:
    """A file as an instrument wrote it."""

    name: str
    content: bytes
    spec: Spec
    is_named: bool = False
    """Whether its name, its folder or a person has already said which sample it is about."""

    @property
    def ending(self) -> str:
        """In lower case, like `.csv`."""
        return PurePosixPath(self.name).suffix.lower()

    @property
    def place(self) -> str:
        """Its name without the ending, after any folders of the inbox."""
        return self.name.removesuffix(PurePosixPath(self.name).suffix)

    @cached_property
    def text(self) -> str:
        """Its text, or nothing if it is not text."""
        try:
            return decode_with_remark(self.content, self.name, self.spec.columns.encoding)[0]
        except Refusal:
            return ""


@dataclass(frozen=True)
class Trace:
    """A curve to plot. The titles include their units."""

    x: Floats
    y: Floats
    x_title: str
    y_title: str


@dataclass(frozen=True)
class Reading:
    """What a format has found in a file."""

    kind: str
    """What the file is, such as `hardness map`."""
    table: Table | None = None
    """Its results, with the headers of a result file and one row for each replicate. It needs no
    id column, unless the file is about several samples."""
    methods: Mapping[str, str] = field(default_factory=dict)
    """By the spec's name for a property, or `composition`, how its values were obtained."""
    names: Sequence[str] = ()
    """What the file calls its sample or specimen."""
    header: Sequence[str] = ()
    """The other values of its header block, in which a sample's name may stand."""
    remarks: Sequence[str] = ()
    """Whole sentences on why a value that the campaign wants is left blank."""
    shown: Mapping[str, str] = field(default_factory=dict)
    """Results for a reader, by title and with units, whether or not the campaign wants them."""
    trace: Trace | None = None
    wavelength: float | None = None
    """Of an X-ray pattern, in Å, if the file gives it."""
    doubt: Callable[[Composition], str] | None = None
    """Given the target of the file's one sample, why `table` must not be recorded, if so."""


class Format(Protocol):
    """A module or an object that reads one kind of file.

    Every file of the inbox is offered to it, so it should know a foreign one by its first lines.
    """

    def read(self, file: RawFile) -> Reading | None:
        """None if the file is of another kind, or is a plain table that needs no help.

        A `Refusal` says why a file of this kind cannot be read. The file is then attached to its
        sample, with that reason and without a value.
        """
