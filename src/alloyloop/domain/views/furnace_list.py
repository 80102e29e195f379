"""The furnace list: step by step, which coupons share a run, and when each comes out."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from alloyloop.domain.alloys.composition import Treatment
from alloyloop.domain.quantities.treatments import states_of, to_usual_unit
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.known_settings import COLD, USUAL_STEPS
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.treatment_steps import TreatmentStep, treatment_steps, unit_of
from alloyloop.domain.text import cell_text, with_unit
from alloyloop.domain.views.sheet import MELT_ID, TableRow

RUN, WITHDRAW_AFTER = "furnace_run", "withdraw_after"
_HEADER = ("step", RUN, "temperature", WITHDRAW_AFTER, "sample_id", MELT_ID, "cooling", "settings")
_AIR = 1.0
"""In K/s. A coupon that cools more slowly than in air stays in the furnace."""

_Run = tuple[float, str]
"""The temperature, and all else in which the coupons of one run must agree."""


def furnace_list(spec: Spec, samples: Sequence[Sample]) -> tuple[list[str], list[TableRow]]:
    """One row for each coupon in each step. There is none if coupons are not treated."""
    rows: list[TableRow] = []
    numbers = count(1)
    for step in treatment_steps(spec.process, USUAL_STEPS.get(spec.space.base or "", "")):
        runs: dict[_Run, list[Sample]] = defaultdict(list)
        skipping = []
        for sample in samples:
            if _skips(step, sample.treatment):
                skipping.append(sample)
            else:
                runs[_run(step, sample.treatment)].append(sample)
        for _, coupons in sorted(runs.items()):
            number = None if step.kind == "cold_work" else next(numbers)
            coupons.sort(key=lambda sample: _number(step.time, sample.treatment))
            rows += [_row(step, sample) | {RUN: number} for sample in coupons]
        for sample in skipping if runs else ():
            names: TableRow = {"step": step.title, "sample_id": sample.id, MELT_ID: sample.melt}
            rows.append(names | {"settings": "skips this step"})
    unused = [title for title in _HEADER[-2:] if not any(row.get(title) for row in rows)]
    header = [title for title in _HEADER if title not in unused]
    return header, [{title: row.get(title) for title in header} for row in rows]


def _skips(step: TreatmentStep, treatment: Treatment) -> bool:
    """Whether `only_if` rules the step out, or its time, reduction or temperature stands for none.

    Ageing at room temperature is a step, since its time counts.
    """
    own = [variable for variable in (step.temperature, step.time) if variable] or step.variables
    levels = [treatment[variable.name] for variable in own if variable.name in treatment]
    if not levels:
        return True
    if step.kind == "cold_work":
        return not any(levels)
    if step.time and treatment.get(step.time.name) == 0:
        return True
    if not (step.kind and step.temperature and step.temperature.name in treatment):
        return False
    written = _number(step.temperature, treatment)
    to_celsius = to_usual_unit("°C", unit_of(step.temperature))
    is_cold = 0 <= (to_celsius(written) if to_celsius else written) <= COLD
    return written == 0 or (is_cold and step.kind != "ageing")


def _run(step: TreatmentStep, treatment: Treatment) -> _Run:
    """Coupons that are quenched in different baths can still share a furnace."""
    shared = [*step.others]
    if step.cooling and not _leaves_to_cool(step.cooling, treatment):
        shared.append(step.cooling)
    return _number(step.temperature, treatment), _settings(shared, treatment)


def _leaves_to_cool(cooling: Variable, treatment: Treatment) -> bool:
    level = treatment.get(cooling.name, "")
    return states_of("cooling", (level,)).get("cooling_rate", [0.0])[0] >= _AIR


def _row(step: TreatmentStep, sample: Sample) -> TableRow:
    return {
        "step": step.title,
        "temperature": _shown(step.temperature, sample.treatment),
        WITHDRAW_AFTER: _shown(step.time, sample.treatment),
        "sample_id": sample.id,
        MELT_ID: sample.melt,
        "cooling": _shown(step.cooling, sample.treatment),
        "settings": _settings(step.others, sample.treatment) or None,
    }


def _number(variable: Variable | None, treatment: Treatment) -> float:
    return float(treatment.get(variable.name, 0)) if variable else 0.0


def _shown(variable: Variable | None, treatment: Treatment) -> str | None:
    if not variable or variable.name not in treatment:
        return None
    unit = unit_of(variable) if variable.numeric else ""
    return with_unit(cell_text(treatment[variable.name]), unit)


def _settings(variables: Sequence[Variable], treatment: Treatment) -> str:
    stated = (variable for variable in variables if variable.name in treatment)
    return "; ".join(f"{variable.name} = {_shown(variable, treatment)}" for variable in stated)
