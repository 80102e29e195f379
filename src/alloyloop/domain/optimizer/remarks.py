"""What the models have noticed that a person should know."""

import numpy as np

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.front import against_leaders
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.text import rough, with_unit


def drift_remarks(models: FittedModels, name: str) -> list[str]:
    """A remark for each batch or file whose values of `name` are systematically high or low.

    Each suggests a sample to repeat as a check, if there is a reliable one.
    """
    measured, readings = models.spec.measured[name], models.data.readings[name]
    remarks, is_reliable = [], readings.exact & ~models.drifted(name)
    for drift in models.drifts(name):
        gap = drift.measured - drift.expected
        size = with_unit(rough(abs(gap)), measured.stated_unit)
        if min(drift.measured, drift.expected) > 0 and not measured.signed:
            size = f"{abs(gap) / drift.expected:.0%}"
        words = (
            f"The {drift.size} values of {measured.bare_name} from {drift.source} read about "
            f"{size} {'high' if gap > 0 else 'low'}, compared with all others. That may be a "
            "drift of the instrument or the process, so the models allow an offset for them."
        )
        if is_reliable.any():
            gaps = np.where(is_reliable, np.abs(readings.means - drift.expected), np.inf)
            record = models.data.ranking.records[int(gaps.argmin())]
            words += f" To check, repeat a known sample, such as {record.id}, with `remake`."
        remarks.append(words)
    return remarks


def no_gain_remarks(models: FittedModels, picks: Candidates) -> list[str]:
    """A list of one sentence if no pick can beat a confirmed alloy, and otherwise an empty one."""
    leader, _ = against_leaders(models, models.computed(picks), len(picks))
    if (leader < 0).any():
        return []
    ranking = models.data.ranking
    if not (leaders := ranking.front_among(ranking.undoubted)):
        return []
    record = ranking.records[leader[0] if len(picks) else leaders[0]]
    censored = [objective for objective in models.spec.objectives if record.bound(objective.name)]
    words = f"No untried alloy can be shown to beat {record.short_name}"
    if censored:
        name, shown = censored[0].bare_name, record.shown(censored[0])
        words += f", as long as the test of {name} tells no more than {shown}"
    if len(picks):
        words += ". More samples can only add information"
    advice = "Extend the test, or confirm" if censored else "Confirm"
    return [f"{words}. {advice} {record.id} with `remake`."]
