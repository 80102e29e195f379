"""A campaign's space as a pool, with each alloy's equilibrium from a thermodynamic database."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path

from alloyloop.adapters.calphad.checkpoint import Checkpoint
from alloyloop.adapters.calphad.phase_names import StablePhase
from alloyloop.adapters.calphad.temperature import kelvin_of
from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.output_names import check_output_file
from alloyloop.adapters.tables.write import write_table
from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.text import counted
from alloyloop.domain.views.calphad_fields import CalphadRun
from alloyloop.flows.parallel import Progress, cores, in_parallel
from alloyloop.flows.studies.calphad_alloys import pool_rows
from alloyloop.flows.studies.calphad_jobs import (
    AlloyEquilibrium,
    CalphadJob,
    PackedDatabase,
    calculate,
    unpacked,
)
from alloyloop.flows.studies.calphad_pool import calculated_cells, pool_table
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import digest

# CPU times for estimates, from benchmarks/calphad.py: for the phases and the melting range of an
# alloy of six elements, and to compile the models of a system.
_PHASES_SECONDS, _MELTING_SECONDS, _SYSTEM_SECONDS = 0.03, 0.25, 3.0
_JOB_SECONDS = 2.0
"""The CPU time that one job should take, which is about what an interruption costs a worker."""


@dataclass(frozen=True)
class CalphadOptions:
    """The options of a CALPHAD run, as `Campaign.calphad` takes them."""

    size: int | None
    """How many representative alloys to calculate, or None for the whole space."""
    melting: bool
    """Whether to calculate solidus and liquidus."""
    suspend: Sequence[str]
    """The phases to leave out, by the database's names."""
    overwrite: bool
    """Whether to replace an output file that no earlier run left as it is."""
    workers: int | None
    """The number of processes, or None for one on each core."""
    scheduler: str | None
    """The address of a Dask scheduler that is to do the work."""


def calphad(
    workspace: Workspace,
    database: Path,
    temperature: str,
    output: Path,
    options: CalphadOptions,
    say: Callable[[str], None],
    progress: Progress,
) -> CalphadRun:
    """Calculates the equilibrium of each alloy in the space, writes a pool, and returns a summary.

    Results are saved by database, suspended phases, temperature and composition, so a repeated call
    calculates only what is new or has failed. `say` gets the warnings and the estimated time.
    """
    kelvin = kelvin_of(temperature)
    if not find_spec("pycalphad"):
        raise Refusal('calphad needs pycalphad, which is an extra: pip install ".[calphad]".')
    content = read_bytes(database, str(database))
    _check_output(workspace, output, database)
    checkpoint = Checkpoint(output)
    if not options.overwrite:
        checkpoint.check_pool_is_ours()
    problem, _ = workspace.current_problem()
    rows = pool_rows(problem, options.size, partial(_duration, options))
    compositions = [rows.candidate(row).composition for row in range(len(rows))]
    alloys = {_key(composition): composition for composition in compositions}
    systems = {frozenset(composition) for composition in compositions}
    suspended = tuple(sorted({name.upper() for name in options.suspend}))
    packed = PackedDatabase(zlib.compress(content), suspended)
    with at(str(database)):
        unassessed = _unassessed_pairs(packed, systems)
        formable = {name for system in systems for name in unpacked(packed).usual_names(system)}
        rejected = {name for system in systems for name in unpacked(packed).rejected(system)}
    if rejected:
        say(f"Left out, as {database} rejects them by default: {', '.join(sorted(rejected))}.")
    if unassessed:
        say(
            f"{database} has not assessed {', '.join(unassessed)}. Such pairs mix ideally in its "
            "liquid and solid solutions, so distrust alloys that are rich in both elements."
        )
    with checkpoint.locked():
        source = [digest(content), suspended, version("pycalphad"), version("alloyloop")]
        run = _Run(checkpoint, source, kelvin, options.melting)
        jobs = run.jobs(packed, alloys)
        reused = len(alloys) - sum(len(job.alloys) for job in jobs)
        say(_plan_in_words(options, jobs, kelvin, reused))
        run.work(jobs, options, lambda done: progress(reused + done, len(alloys)))
        points = {key: run.point(key) for key in alloys}
        cells = calculated_cells(problem.spec, points, formable, kelvin, options.melting)
        table = pool_table(
            problem, rows, [cells[_key(composition)] for composition in compositions]
        )
        if not options.overwrite:
            checkpoint.check_pool_is_ours()  # Hours may have passed.
        write_table(output, list(table[0]), table)
        checkpoint.claim_pool()
    labels = Counter(str(row["phases"]) for row in cells.values() if row["phases"])
    failed_melting = 0
    if options.melting:
        failed_melting = sum(None in point.melting_range for point in points.values())
    return CalphadRun(
        output=str(output),
        kelvin=kelvin,
        alloys=len(alloys),
        reused=reused,
        failed=len(alloys) - labels.total(),
        failed_melting=failed_melting,
        phases=dict(labels.most_common()),
        columns=list(next(iter(cells.values()))),
        unassessed=unassessed,
    )


class _Run:
    """The results of one CALPHAD run, which start from the checkpoint and are added to it.

    Phases are saved by temperature. Melting ranges serve a run at any temperature.
    """

    def __init__(
        self, checkpoint: Checkpoint, source: object, kelvin: float, melting: bool
    ) -> None:
        self._checkpoint, self._kelvin, self._melting = checkpoint, kelvin, melting
        self._phase_conditions, self._melting_conditions = [source, kelvin], [source, "melting"]
        self._phases = checkpoint.points(self._phase_conditions)
        self._ranges = checkpoint.points(self._melting_conditions)

    def point(self, key: str) -> AlloyEquilibrium:
        """The phases and melting range calculated so far for the alloy with this `_key`."""
        solidus, liquidus = self._ranges.get(key, (None, None))
        return AlloyEquilibrium(
            [StablePhase(*saved) for saved in self._phases.get(key, ())], (solidus, liquidus)
        )

    def jobs(self, database: PackedDatabase, alloys: Mapping[str, Composition]) -> list[CalphadJob]:
        """The jobs for the alloys with missing or failed results, with the most elements first."""
        groups = defaultdict[tuple[tuple[str, ...], bool, bool], list[Composition]](list)
        for key, alloy in alloys.items():
            point = self.point(key)
            needs = not point.phases, self._melting and None in point.melting_range
            if any(needs):
                groups[tuple(sorted(alloy)), *needs].append(alloy)
        jobs = []
        for group in sorted(groups, key=lambda group: (-len(group[0]), group)):
            (_, phases, melting), todo = group, groups[group]
            size = max(1, int(_JOB_SECONDS / _seconds(phases, melting)))
            kelvin = self._kelvin if phases else None
            jobs += [
                CalphadJob(database, tuple(todo[n : n + size]), kelvin, melting)
                for n in range(0, len(todo), size)
            ]
        return jobs

    def work(
        self, jobs: list[CalphadJob], options: CalphadOptions, advance: Callable[[int], None]
    ) -> None:
        """Runs the jobs and saves their results. `advance` is told how many alloys are done."""

        def keep(finished: Iterator[tuple[int, list[AlloyEquilibrium]]]) -> None:
            """Saves each job's results as it finishes, and reports the progress."""
            done = 0
            for position, points in finished:
                self._keep(jobs[position], points)
                advance(done := done + len(points))

        advance(0)
        if options.scheduler and jobs:
            from alloyloop.flows.orchestration.cluster import on_cluster

            on_cluster(options.scheduler, calculate, jobs, keep)
            return
        try:
            keep(in_parallel(calculate, jobs, options.workers))
        except BrokenExecutor:
            raise Refusal(
                "A worker died, perhaps for lack of memory. What is done is kept: run the command "
                "again, with fewer --workers if it recurs."
            ) from None

    def _keep(self, job: CalphadJob, points: list[AlloyEquilibrium]) -> None:
        """Saves one job's results, in memory and in the checkpoint."""
        by_alloy = dict(zip(map(_key, job.alloys), points, strict=True))
        phases = {key: point.phases for key, point in by_alloy.items() if point.phases}
        ranges = {key: point.melting_range for key, point in by_alloy.items() if job.melting}
        self._checkpoint.keep(self._phase_conditions, phases)
        self._checkpoint.keep(self._melting_conditions, ranges)
        self._phases |= phases
        self._ranges |= ranges


def _key(alloy: Composition) -> str:
    """An alloy's exact composition as text, under which its results are saved."""
    return " ".join(f"{name}{amount!r}" for name, amount in sorted(alloy.items()))


def _check_output(workspace: Workspace, output: Path, database: Path) -> None:
    """Refuses an output path that is no table, is the database, or that the campaign protects."""
    check_output_file(output, "A pool", ".csv", ".xlsx")
    if output.resolve() == database.resolve():
        raise Refusal(f"{output} is the database. Write somewhere else.")
    workspace.output(output)


def _unassessed_pairs(packed: PackedDatabase, systems: set[frozenset[str]]) -> list[str]:
    """The pairs of elements, like "Al-Zr", for which the database has no solution parameter.

    Refuses an element that the database cannot describe at all.
    """
    database, elements = unpacked(packed), sorted(frozenset.union(*systems))
    absent = [name for name in elements if name not in database.elements]
    empty = [name for name in elements if name not in absent and not database.describes(name)]
    if absent or empty:
        faults = []
        if absent:
            faults.append(f"it lacks {', '.join(absent)}")
        if empty:
            faults.append(f"it lists {', '.join(empty)} with no Gibbs energy")
        bounds = ", ".join(f"{name} = [0, 0]" for name in (*absent, *empty))
        raise Refusal(
            f"{', and '.join(faults)}. Use another database, or put {bounds} in [space] bounds."
        )
    pairs = {pair for system in systems for pair in combinations(sorted(system), 2)}
    return ["-".join(pair) for pair in sorted(pairs) if not database.has_assessed(*pair)]


def _seconds(phases: bool, melting: bool) -> float:
    """The estimated CPU seconds to calculate one alloy's phases, its melting range, or both."""
    return (_PHASES_SECONDS if phases else 0.0) + (_MELTING_SECONDS if melting else 0.0)


def _plan_in_words(
    options: CalphadOptions, jobs: list[CalphadJob], kelvin: float, reused: int
) -> str:
    """A message on how many alloys are reused and calculated, and how long that will take."""
    earlier = f"Reusing {counted(reused, 'alloy')} from an earlier run. " if reused else ""
    if not jobs:
        return earlier.strip()
    seconds = sum(len(job.alloys) * _seconds(bool(job.kelvin), job.melting) for job in jobs)
    seconds += _SYSTEM_SECONDS * len({frozenset(job.alloys[0]) for job in jobs})
    count = counted(sum(len(job.alloys) for job in jobs), "alloy")
    return f"{earlier}Calculating {count} at {kelvin:g} K: {_in_words(options, seconds)}."


def _duration(options: CalphadOptions, alloys: int) -> str:
    """The estimated time to calculate this many alloys, in words."""
    return _in_words(options, alloys * _seconds(True, options.melting))


def _in_words(options: CalphadOptions, cpu_seconds: float) -> str:
    """A CPU time as a phrase, like "roughly 5 minutes on 2 cores"."""
    workers = 1 if options.scheduler else options.workers or cores()
    minutes = max(1, round(cpu_seconds / workers / 60))
    time = counted(minutes, "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
    if options.scheduler:
        return f"roughly {time} of CPU time"
    return f"roughly {time} on {counted(workers, 'core')}"
