"""The keys of a CALPHAD run."""

from typing import TypedDict


class CalphadRun(TypedDict):
    """What a CALPHAD run wrote to its pool file."""

    output: str
    """The path of the pool file."""
    kelvin: float
    """The temperature of the equilibria."""
    alloys: int
    """How many alloys the pool has."""
    reused: int
    """How many alloys were taken from an earlier or interrupted run."""
    failed: int
    """How many alloys have blank phases and fractions, since no equilibrium was found."""
    failed_melting: int
    """How many alloys lack a solidus or liquidus that was asked for."""
    phases: dict[str, int]
    """The number of alloys with each set of phases, commonest first."""
    columns: list[str]
    """The headers of the columns that were calculated."""
    unassessed: list[str]
    """Pairs of elements, like `Al-Zr`, for which the database has no solution parameters."""
