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
"""The share of each amount, or the at%, by which a heat named for the grade may differ.

The larger of the two counts. Both were chosen by judgement.
"""


class Baseline(NamedTuple):
    """The incumbent's value of one objective, limit or property."""

    value: float
    bound: int
    """The side of `value` on which the true value lies, or 0."""
    source: Literal["measured", "computed", "predicted"]


def incumbent_rows(spec: Spec, records: Sequence[Record]) -> list[int]:
    """The positions in `records` of the samples that are heats of the incumbent alloy.

    Such a sample is known to have the incumbent's treatment. It has the incumbent's composition, or
    else its grade's name and nearly its composition, as an analysed heat does.
    """
    if not (spec.incumbent and (alloy := spec.incumbent_alloy) and records):
        return []
    elements, samples = spec.space.elements, [record.sample for record in records]
    amounts = 100 * as_fractions([sample.composition for sample in samples], elements)
    leeways = [sample.leeway or sample.candidate.leeway for sample in samples]
    allowed = np.array([[leeway.get(name, 0.0) for name in elements] for leeway in leeways])
    nominal = 100 * as_fractions([alloy.composition], elements)
    same = spec.space.same(amounts, nominal, allowed, elements)
    if grade := spec.space.read(spec.incumbent.alloy, ratios=False).grade:
        near = (np.abs(amounts - nominal) <= np.maximum(_SHARE * nominal, _IMPURITY)).all(axis=1)
        for row in np.flatnonzero(near & ~same).tolist():
            same[row] = _is_labelled(records[row], grade, bool(spec.process))
    constant = {v.name: v.levels[0] for v in spec.process if len(v.levels) == 1}
    return [
        row
        for row in np.flatnonzero(same).tolist()
        if alloy.treatment.items() <= (constant | records[row].treatment).items()
    ]


def _is_labelled(record: Record, grade: Grade, with_temper: bool) -> bool:
    """Whether the sample's result rows give this grade's name, in a column such as `grade`.

    A name with a temper, such as T6, counts only if `with_temper`. That is for campaigns whose
    process variables tell treatments apart.
    """
    rows = (json.loads(details) for details in record.texts("details"))
    cells = (cell for row in rows for header, cell in row.items() if fold(header) in _LABELS)
    for cell in cells:
        # A name that two grades share names neither.
        with suppress(Refusal):
            named, temper = find_grade(cell_text(cell)) or (None, "")
            if named is grade and (with_temper or not temper):
                return True
    return False


def recorded_baselines(
    spec: Spec, records: Sequence[Record], rows: Sequence[int], sample_values: Values
) -> dict[str, Baseline]:
    """By property, the incumbent's value: the median over the melts of the samples at `rows`.

    `rows` are indices in `records`, and `sample_values` has the values of all `records`. A formula
    of amounts needs no sample.
    """
    if not (alloy := spec.incumbent_alloy):
        return {}
    baselines, aim = {}, Candidates.of(spec, [alloy])
    for name, (values, bounds) in sample_values.items():
        is_exact = name in spec.computed and name not in spec.derived
        melts: dict[str, list[tuple[float, int]]] = {}
        for row in rows:
            if np.isfinite(values[row]) and not records[row].has_failed:
                melts.setdefault(records[row].melt, []).append((values[row], bounds[row]))
        if melts:
            median = _median([_median(coupons) for coupons in melts.values()])
            baselines[name] = Baseline(*median, "computed" if is_exact else "measured")
        elif is_exact:
            value = float(Rules(spec).formula(spec.computed[name], aim, None)({})[0])
            if np.isfinite(value):
                baselines[name] = Baseline(value, 0, "computed")
    return baselines


def _median(results: list[tuple[float, int]]) -> tuple[float, int]:
    """The median of (value, side) pairs, as such a pair. A side is 1 for `>`, -1 for `<`, or 0."""
    ordered = sorted(results)
    (low, below), (high, above) = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return float(low + high) / 2, int(np.sign(below + above))
