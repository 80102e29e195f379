"""A batch that uses no more of an element than `[space] stock` allows.

Strategies and policies know nothing of it. Their picks are kept, best first, as long as they leave
enough for the other places. Those places are then chosen again, among alloys that use less.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.choice import BatchChoice
from alloyloop.domain.optimizer.melts.supply import MeltSupply
from alloyloop.domain.optimizer.places import OpenPlaces, untried_candidates
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.stock import SLACK, grams_of, stock_words

Chosen = tuple[OpenPlaces, BatchChoice, MeltSupply | None]
"""The open places of a batch, the picks for them, and under [melts] the melts that they use."""
Chooser = Callable[[FittedModels, MeltSupply | None, int, bool, Generator], Chosen]
"""A function that fills a batch. Its arguments are models, supply, size, seeding and rng."""

# These were chosen by judgement.
_EVEN_SHARES = (np.inf, 2, 1)
"""In each round, one alloy may take this many times an even share of what is left."""
_OF_A_SEED = 0.5
"""A seed keeps this part of an even share for each place, so that it spreads the element."""


def within_stock(
    choose: Chooser,
    left: Floats,
    models: FittedModels,
    supply: MeltSupply | None,
    size: int,
    seeding: bool,
    rng: Generator,
) -> Chosen:
    """The batch that `choose` gives, using at most the grams `left` of each stocked element.

    Picks are kept in order while they leave enough for the least demanding alloys in the other
    places. Those places are chosen again among alloys that take at most twice an even share of what
    is left, and then at most an even share.
    """
    spec, whole = models.spec, left
    if not seeding:
        models.fit()
    models, untried = _capped(models, whole, whole), untried_candidates(models, size, rng)
    wanted = min(supply.slots, size) if supply else size
    named = OpenPlaces.of(models, untried, size, wanted).named
    left = left - grams_of(spec, named).sum(axis=0)
    untried = untried.as_melts().distinct() if supply else untried.without(named)
    demand = (grams_of(spec, untried) / (left + 2 * SLACK)).max(axis=1)
    order, wanted = np.argsort(demand, kind="stable"), wanted - len(named)
    # A recipe can be cast twice, but a sample is made once.
    frugal = untried.take(order[:1].repeat(wanted) if supply else order[:wanted])
    count = int((grams_of(spec, frugal).cumsum(axis=0) <= left + SLACK).all(axis=1).sum())
    is_short = count < len(frugal)
    floor = _OF_A_SEED * left / max(count, 1) if seeding else np.zeros_like(left)
    kept = BatchChoice(named.take([]), np.zeros(0))

    def chosen(most: Floats, places: int) -> Chosen:
        """The result of `choose` for up to `places` more alloys or melts, beside those kept so far.

        Each may use `most` grams of each stocked element.
        """
        capped = _capped(models, whole, most)
        if supply:
            slots = min(len(named) + places, supply.slots - len(kept.picks))
            return choose(
                capped, replace(supply.with_new(kept.picks), slots=slots), size, seeding, rng
            )
        return choose(capped.beside(kept.picks), None, len(named) + places, seeding, rng)

    for shares in (*_EVEN_SHARES, 0):
        places = count - len(kept.picks) if shares else 0
        least_grams = grams_of(spec, frugal if supply else frugal.without(kept.picks))[:places][
            ::-1
        ]
        # What must remain for 0, 1, 2, ... further places.
        reserves = np.vstack([0 * left, np.maximum(least_grams, floor).cumsum(axis=0)])
        most = np.fmin(
            left - reserves[max(places - 1, 0)], shares * (left + SLACK) / max(places, 1)
        )
        offered, choice, used = chosen(np.vstack([most, least_grams]).max(axis=0), places)
        new = choice
        if used:
            cast = [melt.recipe for melt in used.melts if not melt.id]
            new = BatchChoice(Candidates.of(spec, cast[len(kept.picks) + len(named) :]).as_melts())
        grams = grams_of(spec, new.picks)
        if (grams.sum(axis=0) <= left + SLACK).all():
            break
        rows: list[int] = []
        for row, needed in enumerate(grams):
            if (needed + reserves[places - len(rows) - 1] <= left + SLACK).all():
                rows, left = [*rows, row], left - needed
        kept = _joined(kept, new, rows)
    if not supply:
        choice = _joined(kept, choice, list(range(len(choice.picks))))
    if (is_short or not shares) and len(offered.named) + len(choice.picks) < size:
        warning = f"{stock_words(spec)} leaves too little for a whole batch."
        offered = replace(offered, warning=" ".join(filter(None, [offered.warning, warning])))
    return offered, choice, used


def _capped(models: FittedModels, left: Floats, most: Floats) -> FittedModels:
    """A copy of the models whose space limits the grams of each stocked element.

    The whole batch may use `left`, and one alloy may use `most`.
    """
    part = copy(models)
    part.space = models.space.with_stock(left, most)
    return part


def _joined(kept: BatchChoice, new: BatchChoice, rows: list[int]) -> BatchChoice:
    """The picks of `kept` followed by `new.picks[rows]`, with their scores and summed gain."""
    picks = kept.picks.join(new.picks.take(rows))
    if not rows:
        return replace(kept, gain=kept.gain if len(picks) else new.gain)
    if kept.acquisition is None or new.acquisition is None:
        return BatchChoice(picks)
    acquisition = np.append(kept.acquisition, new.acquisition[rows])
    if new.gain is None:
        return BatchChoice(picks, acquisition)
    share = new.acquisition[rows].sum() / (new.acquisition.sum() or 1)
    return BatchChoice(picks, acquisition, (kept.gain or 0) + float(share * new.gain))
