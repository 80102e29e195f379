"""The fields of `xrd --json`."""

from typing import TypedDict


class PatternPeak(TypedDict):
    two_theta: float
    """Of its Kα1 line, in degrees."""
    width: float
    relative_height: float
    """The tallest peak has 1."""
    hkl: str
    """Like `FCC 111`, or `Kβ`. It is empty if the peak remains unexplained."""


class FittedLattice(TypedDict):
    lattice: str
    a: float
    """In Å."""
    c: float | None
    expected_a: float
    """From the composition, at the fitted c/a."""


class IndexedPattern(TypedDict):
    file: str
    sha256: str
    wavelength: float | None
    wavelength_from: str | None
    """`file`, `spec` or `assumed`."""
    phase: str | None
    reason: str
    doubt: str
    """Why it may not be a pattern of this sample. Such a pattern gives no label."""
    lattices: list[FittedLattice]
    shift: float | None
    """A height error moves each peak by this many degrees, times cos θ."""
    peaks: list[PatternPeak]


class PhaseSuggestion(TypedDict):
    sample_id: str
    suggested: str | None
    recorded: str | None
    """The label that the sample has already."""
    can_accept: bool
    reason: str
    patterns: list[IndexedPattern]


class PhaseSuggestions(TypedDict):
    samples: list[PhaseSuggestion]
    caveat: str
