"""Equilibria of the alloys of one system.

These are the steps of `pycalphad.equilibrium`: sample each phase's Gibbs energy, take the lower
convex hull, and minimise from there. It compiles the models and samples them on every call, which
is most of its time. Here that is done once for all alloys. Each answer is then minimised again
with phases that pycalphad may have missed, so its Gibbs energy can be lower than pycalphad's.
Neither is proved to be the global minimum.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pycalphad import Model, calculate, variables
from pycalphad.codegen.phase_record_factory import PhaseRecordFactory
from pycalphad.core.composition_set import CompositionSet
from pycalphad.core.eqsolver import _solve_eq_at_conditions
from pycalphad.core.light_dataset import LightDataset
from pycalphad.core.solver import Solver
from pycalphad.core.starting_point import starting_point

from alloyloop.adapters.calphad.database import ThermodynamicDatabase, components
from alloyloop.adapters.calphad.phase_names import (
    INTERSTITIALS,
    LIQUID,
    StablePhase,
    is_liquid,
    lattice_of,
    named,
)
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal

PASCALS = 101_325.0
"""The pressure of every calculation: 1 atm."""
_POINT_DENSITY = 60
"""The density at which each phase's energy is sampled. It is pycalphad's own default."""
_SWEEP_DENSITY = 15
"""The sampling density for a sweep of temperature. Few phases compete near the melting range."""
_SWEEP_KELVIN = 32.0
"""The interval in K over which a sweep interpolates the sampled energies.

That errs by a few J/mol, which is harmless since they only give the minimiser its start.
"""
_MASS_BALANCE = 1e-5
_DILUTE = 1e-6
_SAME_ENERGY = 1e-3
"""The difference in J/mol below which two minima count as equal."""
_WITHIN_REACH = 4000.0
"""How far above the tangent plane, in J/mol, a sampled point may lie and still be tried."""
_DISTINCT = 0.15
"""The distance in atomic fraction beyond which a point may lie across a miscibility gap."""
_ROUNDS, _ITERATIONS = 4, 300

Conditions = dict[variables.StateVariable, Floats]
Start = tuple[str, Floats, float]
"""A start for the minimiser: a phase of the database, its site fractions, and its amount."""


class _Minimum(NamedTuple):
    """A converged minimum of the Gibbs energy, which may be only a local one."""

    sets: list[CompositionSet]
    potentials: Floats
    """The chemical potential of each element, in J/mol."""

    @property
    def energy(self) -> float:
        """The alloy's Gibbs energy, in J per mole of atoms."""
        return float(sum(phase.NP * phase.energy for phase in self.sets))


class EquilibriumSolver:
    """Calculates equilibria at 1 atm for alloys of one set of elements, from compiled models."""

    def __init__(self, database: ThermodynamicDatabase, elements: Collection[str]) -> None:
        self._database, self._elements = database, sorted(elements)
        self._components = components(elements)
        self._models = {name: self._model(name) for name in database.phases(elements)}
        if not self._models:
            raise Refusal(f"no phase is left for {'-'.join(self._elements)}.")
        self._state = [variables.N, variables.P, variables.T]
        self._records = PhaseRecordFactory(
            database.parsed, self._components, self._state, self._models
        )
        self._isothermal: dict[float, LightDataset] = {}
        self._energies: dict[float, Floats] = {}

    def equilibrium(self, alloy: Mapping[str, float], kelvin: float) -> list[StablePhase] | None:
        """The stable phases of an alloy in at%, or None if the minimiser does not converge."""
        if kelvin not in self._isothermal:
            self._isothermal = {kelvin: self._sampled(kelvin, _POINT_DENSITY)}
        grid = self._isothermal[kelvin]
        return self._solve(alloy, kelvin, grid) or self.equilibrium_in_sweep(alloy, kelvin)

    def equilibrium_in_sweep(
        self, alloy: Mapping[str, float], kelvin: float
    ) -> list[StablePhase] | None:
        """The stable phases of an alloy in at%, or None if the minimiser does not converge.

        It starts from a coarser grid than `equilibrium`, with energies interpolated in temperature.
        That makes it quick for a sweep over many temperatures.
        """
        below = kelvin - kelvin % _SWEEP_KELVIN
        grid, share = copy(self._sweep_grid), (kelvin - below) / _SWEEP_KELVIN
        grid.GM = self._energies_at(below)
        if share:
            grid.GM = (1 - share) * grid.GM + share * self._energies_at(below + _SWEEP_KELVIN)
        return self._solve(alloy, kelvin, grid)

    def _model(self, name: str) -> Model:
        """pycalphad's Gibbs energy model of a phase. Refuses a phase that it cannot model."""
        try:
            return Model(self._database.parsed, self._components, name)
        except Exception as error:  # pycalphad has no one class for a model that it cannot build.
            raise Refusal(
                f"pycalphad cannot model {name} in {'-'.join(self._elements)} ({error}). "
                f"Leave it out with --suspend {name}."
            ) from None

    @cached_property
    def _sweep_grid(self) -> LightDataset:
        """The coarse grid of site fractions that `equilibrium_in_sweep` starts from.

        It serves every temperature, since its energies are replaced before each use.
        """
        return self._sampled(1000.0, _SWEEP_DENSITY)

    def _energies_at(self, kelvin: float) -> Floats:
        """The Gibbs energy of each point of the sweep grid at this temperature, in J/mol."""
        if kelvin not in self._energies:
            self._energies[kelvin] = self._sampled(kelvin, _SWEEP_DENSITY).GM
        return self._energies[kelvin]

    def _sampled(self, kelvin: float, density: int) -> LightDataset:
        """Every phase's Gibbs energy on a grid of site fractions, at one temperature."""
        return calculate(
            self._database.parsed,
            self._components,
            list(self._models),
            model=self._models,
            phase_records=self._records,
            fake_points=True,
            to_xarray=False,
            pdens=density,
            N=1,
            P=PASCALS,
            T=kelvin,
        )

    def _solve(
        self, alloy: Mapping[str, float], kelvin: float, grid: LightDataset
    ) -> list[StablePhase] | None:
        """The stable phases, starting from the sampled `grid`.

        None if the minimiser fails, or its answer breaks the mass balance.
        """
        atoms = np.array([alloy[name] for name in self._elements]) / sum(alloy.values())
        given = dict(zip(self._state, (1.0, PASCALS, kelvin), strict=True))
        given |= {
            variables.X(name.upper()): x for name, x in zip(self._elements, atoms, strict=True)
        }
        del given[variables.X(self._elements[atoms.argmax()].upper())]
        conditions = {key: np.array([given[key]]) for key in sorted(given, key=str)}
        try:
            sets = self._minimised(conditions, grid, atoms)
        except (ValueError, IndexError, ArithmeticError):  # A singular system, or no start at all.
            return None
        total = sum((phase.NP * np.asarray(phase.X) for phase in sets), np.zeros(len(atoms)))
        if not np.allclose(total, atoms, rtol=0, atol=_MASS_BALANCE):
            return None
        return [self._named(phase) for phase in sets]

    def _minimised(
        self, conditions: Conditions, grid: LightDataset, atoms: Floats
    ) -> list[CompositionSet]:
        """The composition sets of the lowest minimum found; empty if no start converges."""
        if minimum := self._from_hull(conditions, grid):
            return self._improved(minimum, conditions, grid, atoms)[0].sets
        # From a lone solution phase, the answer counts only if it is lower than with any other.
        for name, sites, _ in self._solutions([], atoms):
            if minimum := self._relaxed([(name, sites, 1.0)], conditions):
                minimum, settled = self._improved(minimum, conditions, grid, atoms)
                if settled:
                    return minimum.sets
        return []

    def _from_hull(self, conditions: Conditions, grid: LightDataset) -> _Minimum | None:
        """The minimum that pycalphad reaches from the grid's convex hull, or None if it fails."""
        start = starting_point(conditions, self._state, self._records, grid)
        solution = _solve_eq_at_conditions(
            start, self._records, grid, list(conditions), self._state, False
        )
        models, sites = solution.Phase.ravel().tolist(), solution.Y.reshape(solution.NP.size, -1)
        stable = [
            phase for phase in zip(models, sites, solution.NP.ravel(), strict=True) if phase[0]
        ]
        return _Minimum(self._sets(stable, conditions), solution.MU.ravel()) if stable else None

    def _improved(
        self, best: _Minimum, conditions: Conditions, grid: LightDataset, atoms: Floats
    ) -> tuple[_Minimum, bool]:
        """Returns the lowest minimum reached by adding phases to `best`, and whether it is final.

        It is final if every trial of the last round converged, and none was lower.
        """
        for _ in range(_ROUNDS):
            stable = [
                (phase.phase_record.phase_name, _sites(phase), phase.NP) for phase in best.sets
            ]
            competitors = [*self._competing_starts(best, grid), *self._solutions(best.sets, atoms)]
            trials = [self._relaxed([*stable, *competitors], conditions)]
            if not trials[0]:  # With many added phases at once, the minimiser can fail.
                trials = [self._relaxed([*stable, start], conditions) for start in competitors]
            lowest = min(filter(None, trials), key=lambda trial: trial.energy, default=best)
            if lowest.energy > best.energy - _SAME_ENERGY:
                return best, all(trials)
            best = lowest
        return best, False

    def _relaxed(self, starts: list[Start], conditions: Conditions) -> _Minimum | None:
        """The local minimum that the solver reaches from these starts, or None if it fails."""
        sets = self._sets(starts, conditions)
        scalars = {variable: value.item() for variable, value in conditions.items()}
        result = Solver(max_iterations=_ITERATIONS).solve(sets, scalars)
        return _Minimum(sets, result.chemical_potentials) if result.converged else None

    def _competing_starts(self, best: _Minimum, grid: LightDataset) -> Iterator[Start]:
        """Yields a start for each phase, at its grid point with the largest driving force.

        Points within `_DISTINCT` of the phase's own composition in `best` are skipped, and so are
        those more than `_WITHIN_REACH` above the tangent plane.

        pycalphad offers only absent phases, and only within 1 kJ/mol of a first, rough hull. It
        then misses an MC carbide beside FCC, and phases that are sampled thinly.
        """
        contents, sites = (array.reshape(grid.GM.size, -1) for array in (grid.X, grid.Y))
        driving_forces = contents @ best.potentials - grid.GM.ravel()
        for name, span in grid.attrs["phase_indices"].items():
            rows = span.start + np.flatnonzero(driving_forces[span] > -_WITHIN_REACH)
            for stable in best.sets:
                if stable.phase_record.phase_name == name:
                    distances = np.abs(contents[rows] - np.asarray(stable.X)).max(axis=1)
                    rows = rows[distances > _DISTINCT]
            if len(rows):
                yield name, sites[rows[driving_forces[rows].argmax()]], 0.0

    def _solutions(self, sets: list[CompositionSet], atoms: Floats) -> Iterator[Start]:
        """Yields a start for each solution phase that is not in `sets`, at the alloy's composition.

        With C or B, nearly all sampled points of FCC are rich in them, and pycalphad can report
        only liquid 50 K below the liquidus.
        """
        present = {self._named(phase).name for phase in sets}
        for name in self._models:
            solution = LIQUID if is_liquid(self._database.model_name(name)) else lattice_of(name)
            if solution and solution not in present:
                yield name, self._disordered(name, atoms), 0.0

    def _disordered(self, name: str, atoms: Floats) -> Floats:
        """A phase's site fractions with the alloy's metals spread evenly, and empty interstices."""
        amounts = dict(
            zip((element.upper() for element in self._elements), atoms.tolist(), strict=True)
        )
        sites = []
        for sublattice in self._models[name].constituents:
            names = [species.name for species in sorted(sublattice)]
            shares = {"VA": 1.0} if {*names} <= INTERSTITIALS else amounts
            weights = np.array([shares.get(species, _DILUTE) for species in names])
            sites.append(weights / weights.sum())
        return np.concatenate(sites)

    def _sets(self, starts: list[Start], conditions: Conditions) -> list[CompositionSet]:
        """A pycalphad composition set for each start."""
        state, sets = np.concatenate([conditions[key] for key in self._state]), []
        for name, sites, amount in starts:
            sets.append(CompositionSet(record := self._records[name]))
            sets[-1].update(np.array(sites[: record.phase_dof]), amount, state)
        return sets

    def _named(self, phase: CompositionSet) -> StablePhase:
        """A composition set as a phase with its usual name, fraction and Gibbs energy."""
        name, occupations = phase.phase_record.phase_name, defaultdict[int, dict[str, float]](dict)
        for site, fraction in zip(self._models[name].site_fractions, _sites(phase), strict=True):
            occupations[site.sublattice_index][site.species.name] = fraction
        ratios = self._database.parsed.phases[name].sublattices
        sublattices = [
            (float(ratios[n]), occupation) for n, occupation in sorted(occupations.items())
        ]
        atoms = dict(zip(self._elements, phase.X, strict=True))
        model = self._database.model_name(name)
        return named(model, phase.NP, sublattices, atoms)._replace(energy=phase.energy)


def _sites(phase: CompositionSet) -> Floats:
    """The site fractions of a composition set, over all of its sublattices."""
    return np.asarray(phase.dof)[len(phase.phase_record.state_variables) :]
