"""The keys of the phase suggestions from X-ray patterns."""

from typing import TypedDict


class PatternPeak(TypedDict):
    """A fitted peak of an X-ray pattern."""

    two_theta: float
    """The angle 2θ of its Kα1 line, in degrees."""
    width: float
    """Its width, in degrees of 2θ."""
    relative_height: float
    """Its height as a share of the tallest peak's."""
    hkl: str
    """What explains the peak, like `FCC 111` or `Kβ`. Empty if nothing does."""


class FittedLattice(TypedDict):
    """A lattice that was fitted to the peaks of a pattern."""

    lattice: str
    """`FCC`, `BCC` or `HCP`."""
    a: float
    """The lattice parameter a, in Å."""
    c: float | None
    """The lattice parameter c, in Å. None for a cubic lattice."""
    expected_a: float
    """The parameter a that the composition suggests at the fitted c/a, in Å."""


class IndexedPattern(TypedDict):
    """One X-ray pattern, with its peaks and the lattices that explain them."""

    file: str
    sha256: str
    wavelength: float | None
    """The X-ray wavelength, in Å."""
    wavelength_from: str | None
    """Where the wavelength is from: `file`, `spec` or `assumed`."""
    phase: str | None
    """The phase label that the pattern suggests, if it suggests one."""
    reason: str
    """Why it suggests that label, or none."""
    doubt: str
    """Why it may not be a pattern of this sample. Such a pattern gives no label."""
    lattices: list[FittedLattice]
    shift: float | None
    """The fitted height error: each peak is moved by this many degrees, times cos θ."""
    peaks: list[PatternPeak]


class PhaseSuggestion(TypedDict):
    """The phase label that a sample's X-ray patterns suggest."""

    sample_id: str
    suggested: str | None
    """The label on which all its patterns agree, if there is one."""
    recorded: str | None
    """The label that the sample has already."""
    can_accept: bool
    """Whether `xrd --accept` would record the suggested label."""
    reason: str
    """Why that label is suggested, and what prevents accepting it."""
    patterns: list[IndexedPattern]


class PhaseSuggestions(TypedDict):
    """The phase suggestions for several samples, as `xrd --json` prints them."""

    samples: list[PhaseSuggestion]
    caveat: str
    """A warning on how far the suggestions can be trusted."""
