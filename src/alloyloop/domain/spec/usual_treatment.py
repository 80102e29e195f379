"""The treatment that a grade's name stands for, in a campaign's own process variables."""

from collections.abc import Sequence

import numpy as np

from alloyloop.domain.alloys.composition import Treatment, base_of
from alloyloop.domain.expressions.tree import Symbol, SymbolKind, evaluate, names
from alloyloop.domain.knowledge.written_alloys import WrittenAlloy
from alloyloop.domain.spec.known_settings import USUAL_STEPS, stated_settings
from alloyloop.domain.spec.process import Variable, treatment_of_temper


def usual_treatment(process: Sequence[Variable], alloy: WrittenAlloy) -> Treatment:
    """By process variable, the level that is nearest to the grade's usual treatment.

    A temper in the alloy's name sets its variable too. The result is empty if the alloy is no
    grade.
    """
    if not alloy.grade:
        return {}
    usual = {
        name.replace("austenitising", "solution"): value
        for name, value in alloy.grade.treatment.items()
    }
    numeric = {variable.name: variable for variable in process if variable.numeric}
    step = USUAL_STEPS.get(base_of(alloy.composition) or "", "")
    treatment = Treatment()
    for setting, formula in stated_settings(process, {}, step).items():
        used = names(formula, SymbolKind.VARIABLE)
        if setting in usual and used and used[0] in numeric:
            levels = np.array(numeric[used[0]].proposable, dtype=float)
            values = evaluate(
                formula, {Symbol(SymbolKind.VARIABLE, used[0]): levels}.__getitem__, len(levels)
            )
            treatment[used[0]] = float(levels[np.abs(values - usual[setting]).argmin()])
    return treatment | treatment_of_temper(process, alloy)
