"""A few alloys' equilibria, packed so that any process can work on them."""

import threading
import zlib
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from threadpoolctl import threadpool_limits

from alloyloop.adapters.calphad.melting import melting_range
from alloyloop.adapters.calphad.phase_names import Phase
from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.errors import Refusal

if TYPE_CHECKING:
    from alloyloop.adapters.calphad.database import ThermodynamicDatabase
    from alloyloop.adapters.calphad.equilibrium import System

_one_at_a_time = threading.Lock()
"""A Dask worker has threads, and compiled models are not safe to share between them."""


@dataclass(frozen=True)
class PackedDatabase:
    compressed: bytes
    suspended: tuple[str, ...]


@dataclass(frozen=True)
class CalphadJob:
    database: PackedDatabase
    alloys: tuple[Composition, ...]
    """All of the same elements."""
    kelvin: float | None
    """None if the phases are known already."""
    melting: bool


class Point(NamedTuple):
    """None for what was not asked, or not found."""

    phases: list[Phase] | None
    melting_range: tuple[float | None, float | None]


def calculate(job: CalphadJob) -> list[Point]:
    with _one_at_a_time:
        system = _system(job.database, frozenset(job.alloys[0]))
        with threadpool_limits(1):
            return [
                Point(
                    system.equilibrium(alloy, job.kelvin) if job.kelvin else None,
                    melting_range(partial(system.swept, alloy)) if job.melting else (None, None),
                )
                for alloy in job.alloys
            ]


@lru_cache(maxsize=1)
def unpacked(database: PackedDatabase) -> "ThermodynamicDatabase":
    from alloyloop.adapters.calphad.database import ThermodynamicDatabase

    return ThermodynamicDatabase(zlib.decompress(database.compressed), database.suspended)


@lru_cache(maxsize=1)
def _system(database: PackedDatabase, elements: frozenset[str]) -> "System":
    """Jobs come sorted by their elements, and a system can take hundreds of megabytes."""
    try:
        from alloyloop.adapters.calphad.equilibrium import System
    except ModuleNotFoundError:
        raise Refusal('Each worker needs the calphad extra: pip install ".[calphad]".') from None
    return System(unpacked(database), elements)
