"""Many candidates at once, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from alloyloop.domain.alloys.composition import (
    DECIMALS,
    KEY_UNITS,
    Candidate,
    Composition,
    Treatment,
    as_fractions,
)
from alloyloop.domain.alloys.descriptors import describe
from alloyloop.domain.alloys.rounding import FINEST
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.space import SpaceSpec

_NEIGHBOURS = 4
"""How many of the nearest rows are tested for being the same alloy."""


@dataclass(frozen=True)
class Candidates:
    """Elements are in alphabetical order, so that nothing depends on how the spec lists them."""

    elements: tuple[str, ...]
    variables: tuple[Variable, ...]
    fractions: Floats
    """(candidates, elements)"""
    settings: Floats
    """(candidates, variables): the level, or a category's position; NaN where not known."""
    leeway: Floats | None = None
    """(candidates, elements): how far rounding may have moved each amount, in at%."""
    _aims: Floats | None = field(default=None, init=False, compare=False)
    """`replace` drops them, since other fractions have other aims."""

    @classmethod
    def of(cls, spec: Spec, candidates: Sequence[Candidate]) -> Self:
        found = cls.of_lists(
            spec,
            [candidate.composition for candidate in candidates],
            [candidate.treatment for candidate in candidates],
            [candidate.leeway for candidate in candidates],
        )
        if not (spec.sheet.feedstock and any(one.aim for one in candidates)):
            return found
        aims = [one.aim or one.composition for one in candidates]
        return found.aimed_at(as_fractions(aims, found.elements))

    @classmethod
    def of_lists(
        cls,
        spec: Spec,
        compositions: Sequence[Composition],
        treatments: Sequence[Treatment],
        leeways: Sequence[dict[str, float]],
    ) -> Self:
        """From one list for each part of a candidate, which is faster for very many."""
        elements = tuple(sorted(spec.space.elements))
        fractions = as_fractions(compositions, elements)
        settings = np.empty((len(compositions), len(spec.process)))
        for column, variable in enumerate(spec.process):
            settings[:, column] = [code_of(variable, one.get(variable.name)) for one in treatments]
        leeway = 100 * as_fractions(leeways, elements) if any(leeways) else None
        codes = without_inapplicable(spec.process, settings)
        return cls(elements, spec.process, fractions, codes, leeway)

    @classmethod
    def of_alloys(cls, compositions: Sequence[Composition]) -> Self:
        """Outside any campaign: just the elements that they contain, and no treatment."""
        elements = tuple(sorted({name for one in compositions for name in one}))
        return cls(
            elements, (), as_fractions(compositions, elements), np.zeros((len(compositions), 0))
        )

    def __len__(self) -> int:
        return len(self.fractions)

    @property
    def aims(self) -> Floats:
        """The fractions that were weighed out, where `fractions` are analyses."""
        return self.fractions if self._aims is None else self._aims

    def aimed_at(self, aims: Floats) -> Self:
        found = replace(self)
        object.__setattr__(found, "_aims", aims)
        return found

    def take(self, rows: Ints | Bools | list[int] | slice) -> Self:
        leeway = None if self.leeway is None else self.leeway[rows]
        fractions, settings = self.fractions[rows], self.settings[rows]
        found = replace(self, fractions=fractions, settings=settings, leeway=leeway)
        return found if self._aims is None else found.aimed_at(self._aims[rows])

    def join(self, *others: "Candidates") -> Self:
        fractions = np.vstack([self.fractions, *(other.fractions for other in others)])
        settings = np.vstack([self.settings, *(other.settings for other in others)])
        parts: list[Candidates] = [self, *others]
        exact = all(one.leeway is None for one in parts)
        leeway = None if exact else np.vstack([one._leeways for one in parts])
        found = replace(self, fractions=fractions, settings=settings, leeway=leeway)
        if all(one._aims is None for one in parts):
            return found
        return found.aimed_at(np.vstack([one.aims for one in parts]))

    def candidate(self, row: int) -> Candidate:
        amounts = zip(self.elements, (100 * self.fractions[row]).tolist(), strict=True)
        treatment: Treatment = {
            variable.name: code if variable.numeric else variable.levels[int(code)]
            for variable, code in zip(self.variables, self.settings[row].tolist(), strict=True)
            if not np.isnan(code)
        }
        return Candidate({name: round(x, DECIMALS) for name, x in amounts if x > 0}, treatment)

    @cached_property
    def descriptors(self) -> Floats:
        return describe(self.fractions, self.elements)

    @cached_property
    def keys(self) -> Ints:
        """A 64-bit hash of each candidate's identity."""
        percent = np.round(100 * self.fractions, DECIMALS)
        # Traces are told apart more finely, and by their sign from all other amounts.
        amounts = np.rint(percent * np.where(percent < 0.1, -100 * KEY_UNITS, KEY_UNITS)) + 0.0
        parts = np.hstack([amounts, self.settings + 0.0]).view(np.uint64)
        key = np.zeros(len(self), dtype=np.uint64)
        for part in parts.T:
            key = (key ^ part ^ (part >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
        return key

    def distinct(self) -> Self:
        return self.take(np.sort(np.unique(self.keys, return_index=True)[1]))

    def without(self, others: "Candidates") -> Self:
        return self.take(~np.isin(self.keys, others.keys))

    def positions_in(self, others: "Candidates", space: SpaceSpec) -> Ints:
        """The search behind `DesignSpace.find`."""
        # `status` loads this module, and does without SciPy.
        from scipy.spatial import KDTree

        found, unstated = np.full(len(self), -1), np.isnan(others.settings)
        reach = 1.1 * np.maximum(self._largest_leeway_share(), others._largest_leeway_share())
        # Rows that state more come last, and so prevail.
        for pattern in sorted(np.unique(unstated, axis=0), key=lambda one: -one.sum()):
            rows = np.flatnonzero((unstated == pattern).all(axis=1))
            tree = KDTree(others._in_logs(~pattern, reach)[rows])
            gaps, nearest = tree.query(
                self._in_logs(~pattern, reach), _NEIGHBOURS, p=np.inf, distance_upper_bound=1
            )
            for rank in reversed(range(_NEIGHBOURS)):
                ours = np.flatnonzero(gaps[:, rank] < 1)
                a, b = self.take(ours), others.take(theirs := rows[nearest[ours, rank]])
                leeways = np.maximum(a._leeways, b._leeways)
                same = space.same(100 * a.fractions, 100 * b.fractions, leeways, self.elements)
                found[ours[same]] = theirs[same]
        return found

    @property
    def _leeways(self) -> Floats:
        return np.zeros_like(self.fractions) if self.leeway is None else self.leeway

    def _largest_leeway_share(self) -> Floats:
        shares = self._leeways / np.maximum(100 * self.fractions, 1e-12)
        return shares.max(axis=0, initial=FINEST)

    def _in_logs(self, variables: Bools, reach: Floats) -> Floats:
        settings = np.nan_to_num(self.settings[:, variables], nan=-1e100)
        return np.hstack([np.log(np.maximum(self.fractions, 1e-12)) / reach, 1e12 * settings])

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        if len(self) <= most:
            return self
        return self.take(np.sort(rng.choice(len(self), most, replace=False)))

    def coordinates(self) -> Floats:
        """Atomic fractions and then treatments: (candidates, inputs)."""
        return np.hstack([self.fractions, self.treatment_inputs()])

    def treatment_inputs(self) -> Floats:
        """Treatments as coordinates: levels scaled to [0, 1], categories one-hot."""
        columns: list[Floats] = [np.empty((len(self), 0))]
        for variable, codes in zip(self.variables, self.settings.T, strict=True):
            if variable.numeric:
                columns.append(np.nan_to_num(variable.scaled(codes), nan=0.5)[:, None])
            else:
                columns.append((codes[:, None] == np.arange(len(variable.levels))) / np.sqrt(2))
        return np.hstack(columns)

    def untreated(self) -> Self:
        """The same alloys with every variable left open."""
        return replace(self, settings=np.full_like(self.settings, np.nan))

    def as_melts(self) -> Self:
        """What is cast for each candidate: its composition and its `of_melt` settings alone."""
        of_melt = np.array([variable.of_melt for variable in self.variables], dtype=bool)
        return replace(self, settings=np.where(of_melt, self.settings, np.nan))

    def within(self, runs: Mapping[str, Sequence[float]]) -> Bools:
        """Whether each has one of these settings, or no value, for each of these variables."""
        meets = np.ones(len(self), dtype=bool)
        for variable, codes in zip(self.variables, self.settings.T, strict=True):
            if runs.get(variable.name):
                meets &= np.isnan(codes) | np.isin(codes, runs[variable.name])
        return meets


def code_of(variable: Variable, value: float | str | None) -> float:
    if value is None:
        return np.nan
    return float(value if variable.numeric else variable.levels.index(value))


def inapplicable_settings(variables: Sequence[Variable], settings: Floats) -> Bools:
    """Where `only_if` rules a variable out: (candidates, variables)."""
    idle, names = np.zeros(settings.shape, dtype=bool), [variable.name for variable in variables]
    conditions = [(n, *pair) for n, one in enumerate(variables) for pair in one.only_if.items()]
    for column, name, levels in conditions * len(conditions):
        given = settings[:, parent := names.index(name)]
        wanted = np.isin(given, [code_of(variables[parent], level) for level in levels])
        idle[:, column] |= idle[:, parent] | ~(wanted | np.isnan(given))
    return idle


def without_inapplicable(variables: Sequence[Variable], settings: Floats) -> Floats:
    return np.where(inapplicable_settings(variables, settings), np.nan, settings)
