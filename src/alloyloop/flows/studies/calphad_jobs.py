"""A few alloys' equilibria, packed so that any process can work on them."""

import threading
import zlib
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from threadpoolctl import threadpool_limits

from alloyloop.adapters.calphad.melting import melting_range
from alloyloop.adapters.calphad.phase_names import StablePhase
from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.errors import Refusal

if TYPE_CHECKING:
    from alloyloop.adapters.calphad.database import ThermodynamicDatabase
    from alloyloop.adapters.calphad.equilibrium import EquilibriumSolver

_one_at_a_time = threading.Lock()
"""A lock for the compiled models, which the threads of a Dask worker cannot safely share."""


@dataclass(frozen=True)
class PackedDatabase:
    """A zlib-compressed TDB file and its suspended phases, to be sent to worker processes."""

    compressed: bytes
    suspended: tuple[str, ...]


@dataclass(frozen=True)
class CalphadJob:
    """A few alloys for one worker, and what to calculate for them."""

    database: PackedDatabase
    alloys: tuple[Composition, ...]
    """The compositions in at%, which all have the same elements."""
    kelvin: float | None
    """The temperature at which to calculate the phases, or None if they are known already."""
    melting: bool
    """Whether to calculate solidus and liquidus."""


class AlloyEquilibrium(NamedTuple):
    """One alloy's stable phases, and its (solidus, liquidus) in kelvin.

    Whatever was not asked for, or not found, is None.
    """

    phases: list[StablePhase] | None
    melting_range: tuple[float | None, float | None]


def calculate(job: CalphadJob) -> list[AlloyEquilibrium]:
    """The equilibrium of each of a job's alloys, in their order."""
    with _one_at_a_time:
        system = _system(job.database, frozenset(job.alloys[0]))
        with threadpool_limits(1):
            return [
                AlloyEquilibrium(
                    system.equilibrium(alloy, job.kelvin) if job.kelvin else None,
                    melting_range(partial(system.equilibrium_in_sweep, alloy))
                    if job.melting
                    else (None, None),
                )
                for alloy in job.alloys
            ]


@lru_cache(maxsize=1)
def unpacked(database: PackedDatabase) -> "ThermodynamicDatabase":
    """The thermodynamic database, decompressed and parsed. Each process caches the last one."""
    from alloyloop.adapters.calphad.database import ThermodynamicDatabase

    return ThermodynamicDatabase(zlib.decompress(database.compressed), database.suspended)


@lru_cache(maxsize=1)
def _system(database: PackedDatabase, elements: frozenset[str]) -> "EquilibriumSolver":
    """The equilibrium solver for these elements, with its compiled phase models.

    Only the last is kept, since one can take hundreds of MB and jobs come sorted by elements.
    """
    try:
        from alloyloop.adapters.calphad.equilibrium import EquilibriumSolver
    except ModuleNotFoundError:
        raise Refusal('Each worker needs the calphad extra: pip install ".[calphad]".') from None
    return EquilibriumSolver(unpacked(database), elements)
