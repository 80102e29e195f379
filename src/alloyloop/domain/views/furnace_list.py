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
"""The cooling rate of air, in K/s. A coupon that cools more slowly stays in the furnace."""

_Run = tuple[float, str]
"""What the coupons of one furnace run share: the temperature, and the other settings as text."""


def furnace_list(spec: Spec, samples: Sequence[Sample]) -> tuple[list[str], list[TableRow]]:
    """The header and the rows of the furnace list, with a row for each coupon in each step.

    There are no rows if the coupons are not treated. The coupons of a run are listed in the order
    in which they come out. Cold work is a step without a run.
    """
    rows: list[TableRow] = []
    numbers = count(1)
    for step in treatment_steps(spec.process, USUAL_STEPS.get(spec.space.base or "", "")):
        runs: dict[_Run, list[Sample]] = defaultdict(list)
        skipping = []
        for sample in samples:
            if _skips(step, sample.treatment):
                skipping.append(sample)
            else:
                runs[_run_key(step, sample.treatment)].append(sample)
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
    """Whether a coupon with this treatment skips the step.

    It does if `only_if` rules the step out, if its time, reduction or temperature is 0, or if the
    temperature is no more than `COLD`. Ageing at room temperature is a step, since its time counts.
    """
    variables = [
        variable for variable in (step.temperature, step.time) if variable
    ] or step.variables
    levels = [treatment[variable.name] for variable in variables if variable.name in treatment]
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


def _run_key(step: TreatmentStep, treatment: Treatment) -> _Run:
    """The temperature and the other settings in which coupons must agree to share a run.

    Coupons that are cooled in water, brine, oil or air can share a furnace. Any other cooling, and
    any other setting such as an atmosphere, needs a run of its own.
    """
    shared = [*step.others]
    if step.cooling and not _cools_outside(step.cooling, treatment):
        shared.append(step.cooling)
    return _number(step.temperature, treatment), _settings(shared, treatment)


def _cools_outside(cooling: Variable, treatment: Treatment) -> bool:
    """Whether the coupon is taken out of the furnace to cool, in air or faster."""
    level = treatment.get(cooling.name, "")
    return states_of("cooling", (level,)).get("cooling_rate", [0.0])[0] >= _AIR


def _row(step: TreatmentStep, sample: Sample) -> TableRow:
    return {
        "step": step.title,
        "temperature": _setting_text(step.temperature, sample.treatment),
        WITHDRAW_AFTER: _setting_text(step.time, sample.treatment),
        "sample_id": sample.id,
        MELT_ID: sample.melt,
        "cooling": _setting_text(step.cooling, sample.treatment),
        "settings": _settings(step.others, sample.treatment) or None,
    }


def _number(variable: Variable | None, treatment: Treatment) -> float:
    """The variable's value in this treatment, or 0 if there is none."""
    return float(treatment.get(variable.name, 0)) if variable else 0.0


def _setting_text(variable: Variable | None, treatment: Treatment) -> str | None:
    """The variable's value with its unit, like `175 °C`. None if the treatment lacks it."""
    if not variable or variable.name not in treatment:
        return None
    unit = unit_of(variable) if variable.numeric else ""
    return with_unit(cell_text(treatment[variable.name]), unit)


def _settings(variables: Sequence[Variable], treatment: Treatment) -> str:
    """The variables that the treatment states, like `atmosphere = argon; pressure = 2 bar`."""
    stated = (variable for variable in variables if variable.name in treatment)
    return "; ".join(
        f"{variable.name} = {_setting_text(variable, treatment)}" for variable in stated
    )
