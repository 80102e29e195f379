"""The melts that a batch can cut coupons from, and how many more it may cast.

A recipe is what is cast: a composition as it is ordered, and the `of_melt` settings. The search
counts coupons by recipe, since several melts may have the same one, as those of a fixed alloy do.
Each coupon is given its melt at the end.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alloyloop.domain.alloys.composition import Candidate, Composition, as_fractions
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.melts import melts
from alloyloop.domain.record.states import SampleStatus, Stage
from alloyloop.domain.record.summaries import MeltReasons
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec

_FEWEST_OFFERED = 8
"""However many melts there are, each is offered under at least this many treatments."""


@dataclass(frozen=True)
class OpenMelt:
    """A melt that has coupons left, or that the proposal may cast."""

    id: str
    """The melt's id, which is empty until the proposal casts it."""
    recipe: Candidate
    """The composition as it is ordered, with the `of_melt` settings."""
    left: int
    """How many more coupons can be cut from it."""
    is_of_this_batch: bool = True
    booked: int = 0
    """How many of its coupons are in the batch already."""
    measured: Composition | None = None
    """The composition that its analysis gave, if it has one."""
    share: float | None = None
    """For a new melt that the search chose, its share of the batch's expected gain."""


@dataclass(frozen=True)
class Cut:
    """The melt that a picked coupon is cut from, and the coupon's position in the batch."""

    place: int
    """The position in the batch, which lists new melts first and their coupons by treatment."""
    melt: str
    composition: Composition
    reasons: MeltReasons


def as_coupons(samples: Sequence[Sample], cuts: Sequence[Cut]) -> list[Sample]:
    """The samples with the melt id, composition and reasons of their `cuts`, in batch order."""
    return [
        replace(
            sample,
            composition=cut.composition,
            melt=cut.melt,
            reasons=sample.reasons | {"melt": cut.reasons.copy()},
        )
        for sample, cut in sorted(zip(samples, cuts, strict=True), key=lambda pair: pair[1].place)
    ]


def as_made(ledger: Ledger, picks: Candidates, names: Sequence[str]) -> Candidates:
    """The picks at the measured compositions of their melts, where those have been analysed.

    `names` has the id of each pick's melt, or is empty if the picks are not coupons.
    """
    if not names:
        return picks
    measured = [_analysis(ledger.melts.get(name, [])) or {} for name in names]
    return _with_analyses(picks, as_fractions(measured, picks.elements))


def _analysis(coupons: Sequence[Record]) -> Composition | None:
    """The first measured composition among a melt's coupons, or None if there is none."""
    return next(filter(None, (record.measured_composition for record in coupons)), None)


def _with_analyses(alloys: Candidates, measured: Floats) -> Candidates:
    """The alloys with their atomic fractions replaced by `measured`, (alloys, elements)."""
    fractions = np.where(measured.any(axis=1, keepdims=True), measured, alloys.fractions)
    return replace(alloys, fractions=fractions).aimed_at(alloys.aims)


@dataclass(frozen=True)
class MeltSupply:
    """The melts from which one batch can cut coupons, and how many more it may cast."""

    spec: Spec
    melts: tuple[OpenMelt, ...]
    """The melts that have coupons left or are planned, oldest first."""
    slots: int
    """How many more melts the batch may cast."""
    avoided: tuple[Candidate, ...] = ()
    """The recipes whose casting failed, or of which a person rejected every coupon."""
    least: int = 0
    """How many coupons the search owes to each melt that is cast in this batch."""

    @classmethod
    def of(cls, spec: Spec, ledger: Ledger, batch: int) -> Self:
        """The melts in the ledger that have coupons left, and how many more `batch` may cast.

        The batch may have samples and melts already.
        """
        assert spec.melts
        known, on_hand = melts(spec, ledger), []
        cast = [name for name, melt in known.items() if melt.batch == batch]
        for melt in known.values():
            # Without all of its `of_melt` settings, a coupon of it could not be ordered.
            if not melt.left or {*melt.coupons[0].unstated(spec)} & {*spec.melt_variables}:
                continue
            booked = sum(
                record.sample.batch == batch and record.status(spec) != SampleStatus.CANCELLED
                for record in melt.coupons
            )
            measured = _analysis(melt.coupons)
            on_hand.append(
                OpenMelt(melt.id, melt.coupon({}), melt.left, melt.id in cast, booked, measured)
            )
        avoided = [melt.coupon({}) for melt in known.values() if melt.failed] + [
            coupons[0].sample.candidate
            for name, coupons in ledger.melts.items()
            if name not in known and any(record.stage == Stage.REJECTED for record in coupons)
        ]
        return cls(spec, tuple(on_hand), max(spec.melts.per_batch - len(cast), 0), tuple(avoided))

    @property
    def per_melt(self) -> int:
        """How many coupons a new melt gives."""
        assert self.spec.melts
        return self.spec.melts.coupons

    @cached_property
    def recipes(self) -> Candidates:
        """The distinct recipes of the melts: each a composition with its `of_melt` settings.

        Every array of the shape (recipes,) follows this order.
        """
        return self._recipe_of_each.distinct()

    @cached_property
    def left(self) -> Ints:
        """How many coupons the melts of each recipe have left: (recipes,)."""
        return self._by_recipe([melt.left for melt in self.melts])

    @cached_property
    def cast(self) -> Ints:
        """How many melts of each recipe are cast in this batch: (recipes,)."""
        return self._by_recipe([int(melt.is_of_this_batch) for melt in self.melts])

    @cached_property
    def booked(self) -> Ints:
        """How many coupons of each recipe are in the batch already: (recipes,)."""
        return self._by_recipe([melt.booked for melt in self.melts])

    def rows_of(self, alloys: Candidates) -> Ints:
        """For each alloy, the index of its recipe in `recipes`, or -1 if no melt has it."""
        keys, inverse = np.unique(alloys.as_melts().keys, return_inverse=True)
        return np.array([self._rows.get(key, -1) for key in keys.tolist()], dtype=int)[inverse]

    def counts(self, alloys: Candidates) -> Ints:
        """How many of these alloys have each recipe: (recipes,)."""
        return np.bincount(self.rows_of(alloys) + 1, minlength=len(self.recipes) + 1)[1:]

    def with_new(self, alloys: Candidates, shares: Sequence[float | None] = ()) -> Self:
        """A copy of the supply with one new melt for each of these alloys.

        `shares` has each new melt's share of the batch's expected gain, if that is known.
        """
        cast = alloys.as_melts()
        new = [
            OpenMelt("", cast.candidate(row), self.per_melt, share=share)
            for row, share in enumerate(shares or [None] * len(cast))
        ]
        return replace(self, melts=(*self.melts, *new), slots=max(self.slots - len(new), 0))

    def only(self, kept: Bools) -> Self:
        """The supply with only the melts of the recipes that `kept` marks, (recipes,)."""
        rows = self.rows_of(self._recipe_of_each)
        pairs = zip(self.melts, kept[rows], strict=True)
        return replace(self, melts=tuple(melt for melt, is_kept in pairs if is_kept))

    def after(self, picks: Candidates) -> Self:
        """A copy of the supply with one coupon moved from `left` to `booked` for each pick."""
        taken = Counter(self._sources(picks))
        changed = (
            replace(melt, left=melt.left - taken[n], booked=melt.booked + taken[n])
            for n, melt in enumerate(self.melts)
        )
        return replace(self, melts=tuple(changed))

    def worth_casting(self, alloys: Candidates, enough: int) -> Candidates:
        """The alloys for which the melts on hand have fewer than `enough` coupons left.

        Those whose recipe failed or was rejected (`avoided`) are among them only if there is no
        other.
        """
        alloys = alloys.take(np.append(self.left, 0)[self.rows_of(alloys)] < enough)
        avoided = Candidates.of(self.spec, self.avoided).as_melts()
        others = alloys.take(~np.isin(alloys.as_melts().keys, avoided.keys))
        return others if len(others) else alloys

    def coupons(
        self, models: FittedModels, most: int, rng: Generator, near: Candidates | None = None
    ) -> Candidates:
        """About `most` untried coupons of the melts that the spec allows, or all if fewer.

        They have the compositions that were ordered. Their treatments lie around those of `near`,
        if that is given.
        """
        recipes = self.recipes.take(self.left > 0)
        per_recipe = max(most // max(len(recipes), 1), _FEWEST_OFFERED)
        untried = models.untried(models.space.coupons(recipes, per_recipe, rng, near))
        return untried.take(models.problem.allowed(untried)) if len(untried) else untried

    def as_made(self, alloys: Candidates) -> Candidates:
        """The alloys at the composition that was measured of their melts, where there is one."""
        if not any(melt.measured for melt in self._first_melts):
            return alloys
        compositions = [melt.measured or {} for melt in self._first_melts]
        return _with_analyses(
            alloys, as_fractions([*compositions, {}], alloys.elements)[self.rows_of(alloys)]
        )

    def melts_of(self, alloys: Candidates) -> NDArray[np.str_]:
        """The melt id of each alloy, for the models. A new melt has its recipe's key as its id."""
        ids = np.array([*(melt.id for melt in self._first_melts), ""])[self.rows_of(alloys)]
        return np.where(ids == "", alloys.as_melts().keys.astype(str), ids)

    def share_left(self, alloys: Candidates, picks: Candidates) -> Floats:
        """For each alloy, the share of its recipe's coupons that the batch has not yet cut."""
        shares = (self.left - self.counts(picks)) / np.maximum(self.left + self.booked, 1)
        return np.append(shares, 0)[self.rows_of(alloys)]

    def is_owed(self, alloys: Candidates, picks: Candidates) -> Bools:
        """For each alloy, whether its recipe is next in line for its minimum of `least` coupons.

        The recipe must be cast in this batch, have coupons left after `picks`, and have the fewest
        in the batch among those below `least`.
        """
        cut = np.where(self.cast > 0, self.booked + self.counts(picks), self.least)
        cut[self.left <= self.counts(picks)] = self.least
        owed = (cut < self.least) & (cut == cut.min(initial=self.least))
        return np.append(owed, False)[self.rows_of(alloys)]

    def cuts(self, picks: Candidates, new_ids: Iterator[str]) -> list[Cut]:
        """For each pick, the melt that it is cut from and its position in the batch.

        A new melt gets its id from `new_ids`. One that no pick needs gets none, and is not cast.
        """
        sources = np.array(self._sources(picks), dtype=int)
        by_row: dict[int, Cut] = {}
        for source in sorted({*sources.tolist()}, key=lambda n: (bool(self.melts[n].id), n)):
            melt, rows = self.melts[source], np.flatnonzero(sources == source)
            name = melt.id or next(new_ids)
            reasons = MeltReasons(new=not melt.id, coupons=len(rows), left=melt.left - len(rows))
            if melt.share is not None:
                reasons["share"] = melt.share
            for row in rows[np.lexsort([rows, *picks.settings[rows].T[::-1]])].tolist():
                by_row[row] = Cut(len(by_row), name, melt.recipe.composition, reasons)
        return [by_row[row] for row in range(len(picks))]

    def _sources(self, picks: Candidates) -> list[int]:
        """For each pick, the index in `melts` of its recipe's oldest melt with a coupon left."""
        rows, left = (
            self.rows_of(self._recipe_of_each),
            np.array([melt.left for melt in self.melts]),
        )
        sources = []
        for row in self.rows_of(picks):
            sources.append(int(np.flatnonzero((rows == row) & (left > 0))[0]))
            left[sources[-1]] -= 1
        return sources

    @cached_property
    def _recipe_of_each(self) -> Candidates:
        """The recipe of each melt, with one row for each of `melts`."""
        return Candidates.of(self.spec, [melt.recipe for melt in self.melts]).as_melts()

    @cached_property
    def _rows(self) -> dict[int, int]:
        """The index in `recipes` of each recipe, by its entry in `recipes.keys`."""
        return {key: row for row, key in enumerate(self.recipes.keys.tolist())}

    @cached_property
    def _first_melts(self) -> list[OpenMelt]:
        """For each of `recipes`, the oldest melt that has it."""
        _, firsts = np.unique(self.rows_of(self._recipe_of_each), return_index=True)
        return [self.melts[position] for position in firsts]

    def _by_recipe(self, values: list[int]) -> Ints:
        """The sums, by recipe, of one value for each melt: (melts,) -> (recipes,)."""
        rows = self.rows_of(self._recipe_of_each)
        return np.bincount(rows, values, len(self.recipes)).astype(int)
