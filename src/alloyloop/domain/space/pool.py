"""A space that is a list of alloys."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from math import prod
from typing import Self

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import Expression, Symbol, SymbolKind, names
from alloyloop.domain.space.candidates import (
    Candidates,
    code_of,
    inapplicable_settings,
    without_inapplicable,
)
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.space.rules import empty_space_refusal, violation
from alloyloop.domain.space.treatments import Runs
from alloyloop.domain.spec.campaign import Spec

MAX_CANDIDATES = 2_000_000
"""The most candidates that a pool's alloys and treatments may make."""
_WITH_RANGES = 200_000
"""Ranges are thinned, down to three levels each, while they give more candidates than this."""


class Pool(DesignSpace):
    """A design space of the alloys in a table, under the treatments that the spec allows."""

    listable = True

    def __init__(
        self,
        spec: Spec,
        rows: Candidates,
        columns: Mapping[str, Floats],
        formulas: Mapping[str, Expression] | None = None,
    ) -> None:
        """Keeps the alloys in `rows` that meet the spec's rules, and refuses the pool if none does.

        `columns` has a value for each of `rows`, by header, and only for the headers that the spec
        uses. `formulas` computes the columns that the spec uses and the table lacks.
        """
        super().__init__(spec)
        if not len(rows):
            raise Refusal("the pool lists no alloy.")
        self._rows, self.columns, self._formulas = rows, columns, formulas or {}
        rules = [*self.rules.of_amounts(self.rules.amounts(rows))]
        for title in spec.computed_columns:
            needed = names(
                self._formulas.get(title, Symbol(SymbolKind.COLUMN, title)), SymbolKind.COLUMN
            )
            rules += [(f'a value of "{name}"', 1.0 * np.isnan(columns[name])) for name in needed]
        if not (meets := violation(iter(rules), len(rows)) == 0).any():
            raise empty_space_refusal(iter(rules))
        treated, origins = _treated(rows.take(meets))
        if not len(treated):
            raise Refusal("no row of the pool has a treatment that [[process]] allows.")
        origins = np.flatnonzero(meets)[origins]
        rules = [*self.rules.of_settings(treated.settings)]
        rules += self.rules.of_both(
            treated,
            lambda name: columns[name][origins] if name in columns else self.column(name, treated),
        )
        if not (meets := violation(iter(rules), len(treated)) == 0).any():
            raise empty_space_refusal(iter(rules))
        self._candidates = treated.take(meets).distinct()
        amounts = self.rules.amounts(rows.take(np.unique(origins[meets])))
        self._low, self._high = amounts.min(axis=0), amounts.max(axis=0)

    def candidates(self, rng: Generator) -> Candidates:
        """All candidates of the pool."""
        return self._candidates

    def neighbours(self, centres: Candidates, rng: Generator) -> Candidates:
        """No candidates, since a pool is listed whole and needs no local search."""
        return centres.take([])

    def coupons(
        self, melts: Candidates, most: int, rng: Generator, near: Candidates | None = None
    ) -> Candidates:
        """A candidate for each melt and its treatments in the pool, up to `most` for each melt."""
        cast, parts = self._candidates.as_melts(), [melts.take([])]
        # An imported melt may be a rounding of the composition that the pool lists.
        rounded = np.flatnonzero(~np.isin(melts.keys, cast.keys))
        alike = np.full(len(cast), -1)
        if len(rounded) and len(cast):
            alike = np.append(rounded, -1)[self.find(cast, melts.take(rounded))]
        for row, key in enumerate(melts.keys):
            listed = self._candidates.take((cast.keys == key) | (alike == row)).sample(most, rng)
            parts.append(replace(melts.take([row] * len(listed)), settings=listed.settings))
        return parts[0].join(*parts[1:]).distinct()

    def within(self, runs: Runs) -> Self:
        """A copy of the pool that holds only the candidates with the settings in `runs`."""
        part = copy(self)
        part._candidates = self._candidates.take(self._candidates.within(runs))
        return part

    def as_listed(self, alloys: Candidates) -> Candidates:
        """The alloys, each replaced by the pool's candidate of the same composition, if any.

        Rounding is allowed for. Of several, the closest in composition is taken, and then the one
        with the fewest other settings. Duplicates are dropped.
        """
        replaced, listed = alloys.take([]), self._candidates
        for row in range(len(alloys)):
            alloy = alloys.take([row])
            if len(alike := listed.take(self.find(listed, alloy.untreated()) == 0)):
                gaps = np.abs(alike.fractions - alloy.fractions).max(axis=1)
                changes = (alike.settings != alloy.settings).sum(axis=1)
                alloy = alike.take(np.lexsort([changes, gaps])[:1])
            replaced = replaced.join(alloy)
        return replaced.distinct()

    def column(self, name: str, alloys: Candidates) -> Floats:
        """A pool column's value for each alloy, or NaN for an alloy that the pool does not list."""
        if name in self._formulas:
            column = partial(self.column, alloys=alloys)
            return self.rules.formula(self._formulas[name], alloys, column)({})
        given = np.isfinite(self.columns[name])
        rows, values = self._rows.take(given), self.columns[name][given]
        known = dict(zip(rows.keys.tolist(), values.tolist(), strict=True))
        unstated = np.isnan(self._rows.settings).all(axis=0)
        settings = np.where(unstated, np.nan, alloys.settings)
        asked = replace(alloys, settings=settings)
        matched = np.array([known.get(key, np.nan) for key in asked.keys.tolist()])
        if (missing := np.isnan(matched)).any():
            matched[missing] = np.append(values, np.nan)[self.find(asked.take(missing), rows)]
        return matched


def _treated(rows: Candidates) -> tuple[Candidates, Ints]:
    """The pool's alloys at every level of their blank variables, and each one's index in `rows`.

    An alloy whose stated setting the spec does not allow is dropped. Ranges are thinned if they
    would give too many candidates.
    """
    variables = rows.variables
    ruled_out = inapplicable_settings(variables, rows.settings)
    has_blanks = np.count_nonzero(np.isnan(rows.settings) & ~ruled_out, axis=0) > 0
    codes = [
        np.array([code_of(variable, level) for level in variable.proposable])
        for variable in variables
    ]

    def count() -> int:
        return len(rows) * prod(len(codes[column]) for column in np.flatnonzero(has_blanks))

    ranges = [column for column in np.flatnonzero(has_blanks) if variables[column].range]
    while ranges and count() > _WITH_RANGES:
        if len(levels := codes[finest := max(ranges, key=lambda n: len(codes[n]))]) <= 3:
            break
        codes[finest] = levels[np.linspace(0, len(levels) - 1, len(levels) // 2 + 1).astype(int)]
    if count() > MAX_CANDIDATES:
        raise Refusal(f"its alloys and treatments make over {MAX_CANDIDATES:,} candidates.")
    origins, settings = np.arange(len(rows)), rows.settings
    for column, variable in enumerate(variables):
        given = settings[:, column]
        admitted = np.isin(given, codes[column])
        if variable.range:
            admitted = np.array([variable.admits(value) for value in given.tolist()], dtype=bool)
        blank = np.isnan(given)
        copies = np.where(blank & has_blanks[column], len(codes[column]), admitted | blank)
        parents = np.repeat(np.arange(len(given)), copies)
        origins, settings = origins[parents], settings[parents]
        if has_blanks[column]:
            settings[blank[parents], column] = np.tile(codes[column], blank.sum())
    settings = without_inapplicable(variables, settings)
    return replace(rows.take(origins), settings=settings), origins
