"""The contract for a reader of instrument files: what it is given, and what it returns.

A package adds a format by registering a `Format` under the entry point group `alloyloop.formats`.
"""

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
    """A file as an instrument wrote it, which is offered to each `Format` in turn."""

    name: str
    """The file's name. For a file from the inbox, it includes the folders, joined with `/`."""
    content: bytes
    """The file's bytes. A file of more than 50 MB is offered to no format."""
    spec: Spec
    """The campaign's spec, which says which properties and elements are wanted."""
    is_named: bool = False
    """Whether the file's name, its folder or a person has already said which sample it is about."""

    @property
    def ending(self) -> str:
        """The extension of the file's name in lower case, like `.csv`. It may be empty."""
        return PurePosixPath(self.name).suffix.lower()

    @property
    def place(self) -> str:
        """The file's name with its folders and without its extension."""
        return self.name.removesuffix(PurePosixPath(self.name).suffix)

    @cached_property
    def text(self) -> str:
        """The decoded content, or an empty string if the file is not text."""
        try:
            return decode_with_remark(self.content, self.name, self.spec.columns.encoding)[0]
        except Refusal:
            return ""


@dataclass(frozen=True)
class Trace:
    """A curve from an instrument's file, which the report plots."""

    x: Floats
    """The values on the horizontal axis, of shape (points,)."""
    y: Floats
    """The values on the vertical axis, of shape (points,)."""
    x_title: str
    """The title of the horizontal axis with its unit, like `Strain (%)`."""
    y_title: str
    """The title of the vertical axis with its unit, like `Stress (MPa)`."""


@dataclass(frozen=True)
class Reading:
    """What a format has found in a file: results, sample names, remarks and a curve to plot."""

    kind: str
    """A few words that say what the file is, such as `hardness map`."""
    table: Table | None = None
    """The file's results, with the headers of a result file and one row for each replicate.

    It needs an id column only if the file is about several samples. With None, the file is attached
    to its sample and no value is recorded.
    """
    methods: Mapping[str, str] = field(default_factory=dict)
    """How the values were obtained, by the spec's name for a property or by `composition`."""
    names: Sequence[str] = ()
    """The names that the file gives its sample or specimen."""
    header: Sequence[str] = ()
    """The other texts of the file's header block, which are searched for a sample's name."""
    remarks: Sequence[str] = ()
    """Whole sentences that say why a value that the campaign wants is left blank."""
    shown: Mapping[str, str] = field(default_factory=dict)
    """Results for the report to show, by title and with units, wanted by the campaign or not."""
    trace: Trace | None = None
    """The curve to plot, if the file has one."""
    wavelength: float | None = None
    """The wavelength of an X-ray pattern in Å, if the file gives it."""
    doubt: Callable[[Composition], str] | None = None
    """A check that is called with the target composition of the file's one sample.

    It returns a sentence that says why `table` must not be recorded, or an empty string.
    """


class Format(Protocol):
    """A module or an object that reads one kind of instrument file.

    Every file in the inbox is offered to it, before the built-in formats. So it should tell from
    the first lines whether a file is of its kind.
    """

    def read(self, file: RawFile) -> Reading | None:
        """Returns what the file holds, or None if the file is not of this format.

        Args:
            file: The file's name and bytes, with the campaign's spec.

        Returns:
            The reading. None leaves the file to the next format, and at last to the rules for
            ordinary result files.

        Raises:
            Refusal: The file is of this format and cannot be read. It is then attached to its
                sample with that reason, and no value is recorded. After any other exception,
                the file is refused, and the rest of the tick goes on.
        """
