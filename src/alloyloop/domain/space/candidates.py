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
    """Many alloys with their treatments, as arrays with one row for each.

    Elements are in alphabetical order, so that nothing depends on how the spec lists them.
    """

    elements: tuple[str, ...]
    variables: tuple[Variable, ...]
    fractions: Floats
    """The atomic fractions, which add up to 1: (candidates, elements)."""
    settings: Floats
    """The value of each process variable, or a category's position: (candidates, variables).

    A setting that is not known, or does not apply, is NaN.
    """
    leeway: Floats | None = None
    """How far rounding may have moved each amount, in at%: (candidates, elements)."""
    _aims: Floats | None = field(default=None, init=False, compare=False)
    """The fractions that were weighed out, if they differ from `fractions`.

    `replace` drops them, since other fractions have other aims.
    """

    @classmethod
    def of(cls, spec: Spec, candidates: Sequence[Candidate]) -> Self:
        """The `Candidate` objects as arrays, with the spec's elements and process variables."""
        alloys = cls.of_lists(
            spec,
            [candidate.composition for candidate in candidates],
            [candidate.treatment for candidate in candidates],
            [candidate.leeway for candidate in candidates],
        )
        if not (spec.sheet.feedstock and any(candidate.aim for candidate in candidates)):
            return alloys
        aims = [candidate.aim or candidate.composition for candidate in candidates]
        return alloys.aimed_at(as_fractions(aims, alloys.elements))

    @classmethod
    def of_lists(
        cls,
        spec: Spec,
        compositions: Sequence[Composition],
        treatments: Sequence[Treatment],
        leeways: Sequence[dict[str, float]],
    ) -> Self:
        """The candidates from three parallel lists, each with one entry for each candidate.

        A leeway says how far rounding may have moved each amount, in at%. For very many candidates,
        this is faster than `of`.
        """
        elements = tuple(sorted(spec.space.elements))
        fractions = as_fractions(compositions, elements)
        settings = np.empty((len(compositions), len(spec.process)))
        for column, variable in enumerate(spec.process):
            settings[:, column] = [
                code_of(variable, treatment.get(variable.name)) for treatment in treatments
            ]
        leeway = 100 * as_fractions(leeways, elements) if any(leeways) else None
        codes = without_inapplicable(spec.process, settings)
        return cls(elements, spec.process, fractions, codes, leeway)

    @classmethod
    def of_alloys(cls, compositions: Sequence[Composition]) -> Self:
        """These compositions as candidates outside any campaign, with no treatment."""
        elements = tuple(sorted({name for composition in compositions for name in composition}))
        return cls(
            elements, (), as_fractions(compositions, elements), np.zeros((len(compositions), 0))
        )

    def __len__(self) -> int:
        return len(self.fractions)

    @property
    def aims(self) -> Floats:
        """The atomic fractions that were weighed out: (candidates, elements).

        They are `fractions`, unless those come from analyses.
        """
        return self.fractions if self._aims is None else self._aims

    def aimed_at(self, aims: Floats) -> Self:
        """A copy of the candidates that has these atomic fractions as its `aims`."""
        aimed = replace(self)
        object.__setattr__(aimed, "_aims", aims)
        return aimed

    def take(self, rows: Ints | Bools | list[int] | slice) -> Self:
        """The candidates that these indices, this mask or this slice select."""
        leeway = None if self.leeway is None else self.leeway[rows]
        fractions, settings = self.fractions[rows], self.settings[rows]
        taken = replace(self, fractions=fractions, settings=settings, leeway=leeway)
        return taken if self._aims is None else taken.aimed_at(self._aims[rows])

    def join(self, *others: "Candidates") -> Self:
        """These candidates followed by all the others, with any duplicates kept."""
        fractions = np.vstack([self.fractions, *(other.fractions for other in others)])
        settings = np.vstack([self.settings, *(other.settings for other in others)])
        parts: list[Candidates] = [self, *others]
        exact = all(part.leeway is None for part in parts)
        leeway = None if exact else np.vstack([part._leeways for part in parts])
        joined = replace(self, fractions=fractions, settings=settings, leeway=leeway)
        if all(part._aims is None for part in parts):
            return joined
        return joined.aimed_at(np.vstack([part.aims for part in parts]))

    def candidate(self, row: int) -> Candidate:
        """The composition in at% and the treatment of the candidate in one row."""
        amounts = zip(self.elements, (100 * self.fractions[row]).tolist(), strict=True)
        treatment: Treatment = {
            variable.name: code if variable.numeric else variable.levels[int(code)]
            for variable, code in zip(self.variables, self.settings[row].tolist(), strict=True)
            if not np.isnan(code)
        }
        return Candidate({name: round(x, DECIMALS) for name, x in amounts if x > 0}, treatment)

    @cached_property
    def descriptors(self) -> Floats:
        """The descriptors of each candidate, such as mixing enthalpy: (candidates, descriptors)."""
        return describe(self.fractions, self.elements)

    @cached_property
    def keys(self) -> Ints:
        """A 64-bit hash of each candidate's rounded composition and settings: (candidates,)."""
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
        """The candidates without duplicates, in the order in which they first appear."""
        return self.take(np.sort(np.unique(self.keys, return_index=True)[1]))

    def without(self, others: "Candidates") -> Self:
        """The candidates that are not among `others`, compared by their `keys`."""
        return self.take(~np.isin(self.keys, others.keys))

    def positions_in(self, others: "Candidates", space: SpaceSpec) -> Ints:
        """For each candidate, the index in `others` of the same alloy and treatment, or -1.

        Rounding is allowed for. A variable that one of `others` leaves unstated matches every
        level.
        """
        # `status` loads this module, and does without SciPy.
        from scipy.spatial import KDTree

        positions, unstated = np.full(len(self), -1), np.isnan(others.settings)
        reach = 1.1 * np.maximum(self._largest_leeway_share(), others._largest_leeway_share())
        # Rows that state more come last, and so prevail.
        for pattern in sorted(
            np.unique(unstated, axis=0), key=lambda is_unstated: -is_unstated.sum()
        ):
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
                positions[ours[same]] = theirs[same]
        return positions

    @property
    def _leeways(self) -> Floats:
        return np.zeros_like(self.fractions) if self.leeway is None else self.leeway

    def _largest_leeway_share(self) -> Floats:
        """For each element, the largest ratio of rounding error to amount in any candidate.

        It is at least `FINEST`. The shape is (elements,).
        """
        shares = self._leeways / np.maximum(100 * self.fractions, 1e-12)
        return shares.max(axis=0, initial=FINEST)

    def _in_logs(self, variables: Bools, reach: Floats) -> Floats:
        """Points for a neighbour search, in which equal alloys differ by under 1 on every axis.

        The axes are ln(fraction) / `reach` for each element, and then the settings that the mask
        `variables` selects. The shape is (candidates, axes).
        """
        settings = np.nan_to_num(self.settings[:, variables], nan=-1e100)
        return np.hstack([np.log(np.maximum(self.fractions, 1e-12)) / reach, 1e12 * settings])

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        """`most` random candidates in their original order, or all if there are no more."""
        if len(self) <= most:
            return self
        return self.take(np.sort(rng.choice(len(self), most, replace=False)))

    def coordinates(self) -> Floats:
        """The atomic fractions followed by the `treatment_inputs`: (candidates, inputs)."""
        return np.hstack([self.fractions, self.treatment_inputs()])

    def treatment_inputs(self) -> Floats:
        """The treatments as coordinates: numbers scaled to [0, 1], and categories one-hot."""
        columns: list[Floats] = [np.empty((len(self), 0))]
        for variable, codes in zip(self.variables, self.settings.T, strict=True):
            if variable.numeric:
                columns.append(np.nan_to_num(variable.scaled(codes), nan=0.5)[:, None])
            else:
                columns.append((codes[:, None] == np.arange(len(variable.levels))) / np.sqrt(2))
        return np.hstack(columns)

    def untreated(self) -> Self:
        """The same compositions, with every setting NaN."""
        return replace(self, settings=np.full_like(self.settings, np.nan))

    def as_melts(self) -> Self:
        """The candidates with NaN for every setting, except those of `of_melt` variables.

        What is left describes the melt that each candidate is cut from.
        """
        of_melt = np.array([variable.of_melt for variable in self.variables], dtype=bool)
        return replace(self, settings=np.where(of_melt, self.settings, np.nan))

    def within(self, runs: Mapping[str, Sequence[float]]) -> Bools:
        """Whether each candidate uses only settings in `runs`, which lists them by variable name.

        A candidate that has no value of a variable passes for that variable.
        """
        meets = np.ones(len(self), dtype=bool)
        for variable, codes in zip(self.variables, self.settings.T, strict=True):
            if runs.get(variable.name):
                meets &= np.isnan(codes) | np.isin(codes, runs[variable.name])
        return meets


def code_of(variable: Variable, value: float | str | None) -> float:
    """A setting as a float: the number itself, a category's index in `levels`, or NaN for None."""
    if value is None:
        return np.nan
    return float(value if variable.numeric else variable.levels.index(value))


def inapplicable_settings(variables: Sequence[Variable], settings: Floats) -> Bools:
    """Whether `only_if` rules out each variable for each candidate: (candidates, variables)."""
    ruled_out, names = (
        np.zeros(settings.shape, dtype=bool),
        [variable.name for variable in variables],
    )
    conditions = [
        (column, *condition)
        for column, variable in enumerate(variables)
        for condition in variable.only_if.items()
    ]
    # The conditions are repeated, since a variable may depend on one that is itself ruled out.
    for column, name, levels in conditions * len(conditions):
        given = settings[:, parent := names.index(name)]
        wanted = np.isin(given, [code_of(variables[parent], level) for level in levels])
        ruled_out[:, column] |= ruled_out[:, parent] | ~(wanted | np.isnan(given))
    return ruled_out


def without_inapplicable(variables: Sequence[Variable], settings: Floats) -> Floats:
    """The settings, with NaN wherever `only_if` rules a variable out: (candidates, variables)."""
    return np.where(inapplicable_settings(variables, settings), np.nan, settings)
