"""Which samples are heats of the incumbent, and what the record says of it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from alloyloop.domain.alloys.composition import as_fractions
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.grades import Grade, find_grade
from alloyloop.domain.record.computed_values import Values
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text, fold

_LABELS = ("grade", "alloy", "material", "designation")
_SHARE, _IMPURITY = 0.5, 0.4
"""A labelled heat may differ by this share of each amount, or by so many at%. By judgement."""


class Baseline(NamedTuple):
    """The incumbent's value of one objective, limit or property."""

    value: float
    bound: int
    """The side of `value` on which the true value lies, or 0."""
    source: Literal["measured", "computed", "predicted"]


def incumbent_rows(spec: Spec, records: Sequence[Record]) -> list[int]:
    """The samples that are known to have the incumbent's treatment, and have its composition or,
    as analysed heats do, its grade's name and nearly its composition."""
    if not (spec.incumbent and (alloy := spec.incumbent_alloy) and records):
        return []
    elements, samples = spec.space.elements, [record.sample for record in records]
    amounts = 100 * as_fractions([one.composition for one in samples], elements)
    leeways = [one.leeway or one.candidate.leeway for one in samples]
    allowed = np.array([[one.get(name, 0.0) for name in elements] for one in leeways])
    own = 100 * as_fractions([alloy.composition], elements)
    same = spec.space.same(amounts, own, allowed, elements)
    if grade := spec.space.read(spec.incumbent.alloy, ratios=False).grade:
        near = (np.abs(amounts - own) <= np.maximum(_SHARE * own, _IMPURITY)).all(axis=1)
        for row in np.flatnonzero(near & ~same).tolist():
            same[row] = _is_labelled(records[row], grade, bool(spec.process))
    only = {one.name: one.levels[0] for one in spec.process if len(one.levels) == 1}
    return [
        row
        for row in np.flatnonzero(same).tolist()
        if alloy.treatment.items() <= (only | records[row].treatment).items()
    ]


def _is_labelled(record: Record, grade: Grade, with_temper: bool) -> bool:
    """A name with a temper counts only where process variables tell treatments apart."""
    rows = (json.loads(details) for details in record.texts("details"))
    cells = (cell for row in rows for header, cell in row.items() if fold(header) in _LABELS)
    for cell in cells:
        # A name that two grades share names neither.
        with suppress(Refusal):
            found, temper = find_grade(cell_text(cell)) or (None, "")
            if found is grade and (with_temper or not temper):
                return True
    return False


def recorded_baselines(
    spec: Spec, records: Sequence[Record], rows: Sequence[int], own: Values
) -> dict[str, Baseline]:
    """By name, the median over the melts of these rows. A formula of amounts needs no sample."""
    if not (alloy := spec.incumbent_alloy):
        return {}
    found, aim = {}, Candidates.of(spec, [alloy])
    for name, (values, bounds) in own.items():
        is_exact = name in spec.computed and name not in spec.derived
        melts: dict[str, list[tuple[float, int]]] = {}
        for row in rows:
            if np.isfinite(values[row]) and not records[row].has_failed:
                melts.setdefault(records[row].melt, []).append((values[row], bounds[row]))
        if melts:
            median = _median([_median(coupons) for coupons in melts.values()])
            found[name] = Baseline(*median, "computed" if is_exact else "measured")
        elif is_exact:
            value = float(Rules(spec).formula(spec.computed[name], aim, None)({})[0])
            if np.isfinite(value):
                found[name] = Baseline(value, 0, "computed")
    return found


def _median(results: list[tuple[float, int]]) -> tuple[float, int]:
    ordered = sorted(results)
    (low, below), (high, above) = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return float(low + high) / 2, int(np.sign(below + above))
