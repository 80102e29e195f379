"""The keys of a CALPHAD run."""

from typing import TypedDict


class CalphadRun(TypedDict):
    """What was written to the pool at `output`. The numbers count alloys."""

    output: str
    kelvin: float
    alloys: int
    reused: int
    """Taken from an earlier or interrupted run."""
    failed: int
    """Whose phases and fractions are blank."""
    failed_melting: int
    """Whose solidus or liquidus was asked for, and is blank."""
    phases: dict[str, int]
    """By the `phases` cell, commonest first."""
    columns: list[str]
    """Those that were calculated."""
    unassessed: list[str]
    """Pairs of elements, like `Al-Zr`, for which the database has no solution parameters."""
