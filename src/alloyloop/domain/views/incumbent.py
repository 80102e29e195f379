"""The incumbent's values, and other values relative to them."""

from collections.abc import Mapping
from math import isnan
from typing import TYPE_CHECKING

from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.record.incumbent import Baseline
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import absolute_zero
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import change, counted, with_unit
from alloyloop.domain.views.status_fields import IncumbentSummary, Relative

if TYPE_CHECKING:
    from alloyloop.domain.models.fitted import FittedModels


def incumbent_values(models: "FittedModels") -> dict[str, Baseline]:
    """The incumbent's objectives, limits and properties: measured, else computed or predicted.

    Empty without an incumbent. `ParetoRanking.baselines` has those that need no model.
    """
    spec, found = models.spec, dict(models.data.ranking.baselines)
    if spec.incumbent_alloy:
        alloy = Candidates.of(spec, [spec.incumbent_alloy])
        for name in (name for name in (*spec.measured, *spec.derived) if name not in found):
            if expected := models.expected(name, alloy):
                value = float(models.with_interval(name, expected[0])[0, 0])
                found[name] = Baseline(value, 0, "predicted")
    return found


def relative(one: Property, value: float, baseline: Baseline, bound: int = 0) -> str:
    """Like `+12%`, `>+50%` or `same`. Empty if two bounds leave it open.

    Where a ratio would mislead it is a difference: `+2 points`, `−30 °C` or `+1 level`.
    """
    if bound and bound == baseline.bound:
        return ""
    gap, sign = value - baseline.value, SIGNS[bound or -baseline.bound]
    if not sign and abs(gap) <= 1e-4 * abs(baseline.value):
        return "same"
    if one.scale.has_words:
        return f"{'−' if gap < 0 else '+'}{counted(round(abs(gap)), 'level')}"
    if one.stated_unit == "%":
        return f"{sign}{change(gap)} points"
    if _has_a_ratio(one, value, baseline):
        return f"{sign}{change(100 * gap / baseline.value)}%"
    return sign + with_unit(change(gap), one.stated_unit)


def comparisons(
    spec: Spec, baselines: Mapping[str, Baseline], values: Mapping[str, tuple[float, int]]
) -> dict[str, Relative]:
    """By name, each of these values and bounds that can be compared with the incumbent's."""
    found: dict[str, Relative] = {}
    for name, (value, bound) in values.items():
        one, baseline = spec.described(name), baselines.get(name)
        if baseline and (shown := relative(one, value, baseline, bound)):
            ratio = value / baseline.value if _has_a_ratio(one, value, baseline) else None
            found[name] = {"difference": value - baseline.value, "ratio": ratio, "shown": shown}
    return found


def compared_sample(ranking: ParetoRanking, row: int) -> dict[str, Relative]:
    """Everything that this one sample has shown, and what is computed of it."""
    own = {name: (float(x[row]), int(bounds[row])) for name, (x, bounds) in ranking.own.items()}
    known = {name: pair for name, pair in own.items() if not isnan(pair[0])}
    return comparisons(ranking.spec, ranking.baselines, known)


def incumbent_summary(ranking: ParetoRanking) -> IncumbentSummary | None:
    """What `ranking.baselines` holds, as it is shown. None without an incumbent."""
    spec, baselines = ranking.spec, ranking.baselines
    if not (spec.incumbent and spec.incumbent_alloy):
        return None
    ids, said = [ranking.records[row].id for row in ranking.incumbent_rows], []
    for name, (value, bound, source) in baselines.items():
        one = spec.described(name)
        if source == "predicted":
            said.append(f"{one.bare_name} {one.amount(float(f'{value:.3g}'))} (predicted)")
        else:
            said.append(f"{one.bare_name} {one.amount(value, bound)}")
    if lacking := [one.bare_name for name, one in spec.measured.items() if name not in baselines]:
        said.append(f"no result yet for {', '.join(lacking)}")
    label = spec.space.label(spec.incumbent_alloy)
    names = ", ".join([spec.incumbent.alloy, *label.split(", ")[1:]])
    if ids:
        names += f" ({ids[0] if len(ids) == 1 else counted(len(ids), 'sample')})"
    return {
        "name": spec.incumbent.alloy,
        "alloy": label,
        "samples": ids,
        "values": {name: one.value for name, one in baselines.items()},
        "bounds": {name: SIGNS[one.bound] for name, one in baselines.items() if one.bound},
        "sources": {name: one.source for name, one in baselines.items()},
        "words": f"The incumbent is {names}: {', '.join(said)}. Signed values are relative to it.",
    }


def _has_a_ratio(one: Property, value: float, baseline: Baseline) -> bool:
    is_on_a_scale = one.levels or one.signed or absolute_zero(one)
    return not is_on_a_scale and baseline.value > 0 and value >= 0
