"""The treatments on offer, as settings: a level, a category's position, or NaN for no value."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.space.candidates import code_of, without_inapplicable
from alloyloop.domain.space.rules import Rules, empty_space_refusal, violation
from alloyloop.domain.space.walk import walk
from alloyloop.domain.spec.process import Variable

MAX_LISTED = 200_000
"""The most combinations of settings that are listed. More are sampled."""
_DRAWS = 30
"""How often random treatments are drawn, before a walk looks for allowed ones."""
_WALKERS, _WALK_TURNS = 500, 300
_KEPT = 0.6
"""The chance that a neighbour keeps a setting."""
_NEARBY = 0.1
"""How far a numeric setting typically moves, as a share of its range."""

Runs = Mapping[str, Sequence[float]]
"""The only settings that a batch may use, by the name of the process variable."""


class Treatments:
    """The treatments that the process variables and their constraints allow.

    A treatment is a row of settings. `runs` narrows the levels of some variables.
    """

    def __init__(
        self, variables: Sequence[Variable], rules: Rules, runs: Runs | None = None
    ) -> None:
        self._variables, self._rules, self.runs = variables, rules, runs or {}
        self.codes = [
            np.array(
                self.runs.get(variable.name)
                or [code_of(variable, level) for level in variable.proposable]
            )
            for variable in variables
        ]

    @cached_property
    def listed(self) -> Floats | None:
        """Every allowed treatment, (treatments, variables), or None if they are too many."""
        if prod(map(len, self.codes)) > MAX_LISTED:
            return None
        settings = without_inapplicable(self._variables, _combinations(self.codes))
        _, firsts = np.unique(np.nan_to_num(settings, nan=np.inf), axis=0, return_index=True)
        return self._allowed(settings[np.sort(firsts)], refuse=True)

    def draw(self, count: int, rng: Generator) -> Floats:
        """`count` random allowed treatments: (count, variables).

        Each variable is drawn uniformly on its own scale. So a route for which `only_if` rules out
        the other variables is drawn as often as any other route.
        """
        allowed: Floats = np.empty((0, len(self.codes)))
        for _ in range(_DRAWS):
            drawn = without_inapplicable(self._variables, self._any(count, rng))
            if len(allowed := np.vstack([allowed, self._allowed(drawn)])) >= count:
                return allowed[:count]
        if self.listed is None:
            walked = walk(drawn[:_WALKERS], self.moved, self._violation, rng, _WALK_TURNS)
            allowed = self._allowed(np.vstack([allowed, walked]), refuse=True)
        elif not len(allowed):
            allowed = self.listed
        return allowed[rng.integers(len(allowed), size=count)]

    def near(self, settings: Floats, rng: Generator) -> Floats:
        """The treatments after `moved`, with a random allowed one for any that breaks a rule."""
        moved = self.moved(settings, rng)
        if (broken := self._violation(moved) > 0).any():
            moved[broken] = self.draw(int(broken.sum()), rng)
        return moved

    def for_coupons(self, most: int, rng: Generator, near: Floats | None = None) -> Floats:
        """Every combination of the settings that vary within a melt, or `most` random ones if more.

        The shape is (treatments, variables). Random ones are drawn close to the treatments in
        `near`, if that is given. The `of_melt` variables are NaN and all others have a value,
        because which of them apply, and whether the rules hold, depends on the melt.
        """
        of_melt = np.array([variable.of_melt for variable in self._variables], dtype=bool)
        pairs = zip(of_melt, self.codes, strict=True)
        codes = [np.array([np.nan]) if is_fixed else levels for is_fixed, levels in pairs]
        if prod(map(len, codes)) <= most:
            return _combinations(codes)
        if near is None:
            drawn = self.draw(most, rng)
        else:
            drawn = self.near(near[np.arange(most) % len(near)], rng)
        return np.where(of_melt, np.nan, np.where(np.isnan(drawn), self._any(most, rng), drawn))

    def moved(self, settings: Floats, rng: Generator) -> Floats:
        """The treatments with some settings changed at random, which may break the rules.

        Each setting is kept with the chance `_KEPT`. A number that changes mostly moves by about
        `_NEARBY` of its range. The shape is (treatments, variables).
        """
        moved, count = self._any(len(settings), rng), len(settings)
        for column, (variable, codes) in enumerate(zip(self._variables, self.codes, strict=True)):
            given, kept = settings[:, column], rng.random(count) < _KEPT
            if variable.numeric:
                positions = variable.scaled(given) + ~kept * rng.normal(0, _NEARBY, count)
                # Between few levels, a small move would seldom reach another.
                nearby = np.isfinite(given) & (kept | (rng.random(count) < 1 - 3 / len(codes)))
                moved[nearby, column] = self._snapped(column, positions[nearby])
            else:
                kept &= np.isin(given, codes)
                moved[kept, column] = given[kept]
        return without_inapplicable(self._variables, moved)

    def _violation(self, settings: Floats) -> Floats:
        """How far each treatment is from meeting the constraints on settings, or 0 if it does."""
        return violation(self._rules.of_settings(settings), len(settings))

    def _any(self, count: int, rng: Generator) -> Floats:
        """`count` random treatments, which need not keep the rules: (count, variables)."""
        columns = [
            self._snapped(n, rng.uniform(-0.02, 1.02, count))
            if variable.range and variable.step and variable.in_logs
            else rng.choice(codes, count)
            for n, (variable, codes) in enumerate(zip(self._variables, self.codes, strict=True))
        ]
        return np.array(columns).reshape(len(columns), count).T

    def _snapped(self, column: int, positions: Floats) -> Floats:
        """For each position from 0 to 1, the nearest level of the variable at index `column`."""
        codes = np.sort(self.codes[column])
        scale = self._variables[column].scaled(codes)
        return codes[np.searchsorted((scale[1:] + scale[:-1]) / 2, positions)]

    def _allowed(self, settings: Floats, refuse: bool = False) -> Floats:
        """The treatments that meet the constraints. With `refuse`, at least one must."""
        meets = self._violation(settings) == 0
        if refuse and not meets.any():
            raise empty_space_refusal(self._rules.of_settings(settings))
        return settings[meets]


def _combinations(codes: Sequence[Floats]) -> Floats:
    """The Cartesian product of `codes`, one array for each variable: (combinations, variables)."""
    count = prod(map(len, codes))
    return np.array(np.meshgrid(*codes, indexing="ij")).reshape(len(codes), count).T
