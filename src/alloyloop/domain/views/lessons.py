"""A model's scores and effects, in words."""

from collections.abc import Mapping
from math import floor, log10

from alloyloop.domain.models.cross_validation import FEWEST_ALLOYS, HeldOut
from alloyloop.domain.models.summaries import Effect, Scatter
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import counted, rough, with_unit
from alloyloop.domain.views.insight_fields import PropertyInsight

_GRADES = ((0.8, "well"), (0.5, "fairly well"), (0.0, "only roughly"))
"""By R²."""
_ENOUGH_MELTS = 10


def grade(held: HeldOut) -> str:
    """Like `predicted well (R² 0.91)`."""
    if held.rmse is None:
        kind = "melts" if held.by_melt else "alloys"
        words = f"too few {kind} to judge its model, which takes {FEWEST_ALLOYS}"
        within = held.within_libraries
        return f"{words}. Within a library: {grade(within)}" if within else words
    if held.r2 is None:
        return "every value is the same"
    score = f"R² {held.r2:.2f}".replace("-", "−")
    if held.beats_the_mean:
        return f"predicted {next(word for least, word in _GRADES if held.r2 > least)} ({score})"
    luck = ", which so few alloys can give by luck" * (held.r2 > 0.1)
    return f"its model is no better than the mean ({score}{luck})"


def verdict(one: Property, held: HeldOut, has_levels: bool) -> str:
    words = f"{one.bare_name}: {grade(held)}."
    if held.rmse is None or held.r2 is None:
        return words
    if has_levels:
        right = (held.predicted == held.measured).mean()
        scored = counted(len(held.rows), "held-out value")
        return f"{words} The level is right for {right:.0%} of {scored}."
    return (
        f"{words} RMSE {with_unit(rough(held.rmse), one.stated_unit)}; {held.coverage:.0%} of "
        f"{counted(len(held.rows), 'held-out value')} lie in their 90% intervals."
    )


def scatter_in_words(one: Property, scatter: Scatter, piece: str) -> str:
    """A sentence on each kind of scatter. `piece` is what a melt's samples are called."""
    within, between = (
        with_unit(rough(x, 2 if f"{x:e}"[0] in "12" else 1), one.stated_unit)
        for x in (scatter["coupon_to_coupon"], scatter["melt_to_melt"])
    )
    words = (
        f"{one.bare_name}: ±{within} from {piece} to {piece} of one melt, by "
        f"{counted(scatter['coupons'], piece)} of {counted(scatter['melts'], 'melt')}."
    )
    if not (repeated := scatter["repeated_melts"]):
        return (
            f"{words} No alloy has been melted twice, so melt-to-melt scatter cannot yet be told "
            f"from the effect of composition. The models allow ±{between} for it."
        )
    rests = "That is rough, since it rests on only" if repeated < _ENOUGH_MELTS else "That rests on"
    return f"{words} ±{between} from melt to melt. {rests} {repeated} melts of repeated alloys."


def stride(effect: Effect) -> tuple[float, str]:
    """A round step that suits the range, and its words: 0.01 wt% of boron, 100 °C of ageing."""
    name, per, levels = effect["name"], effect["per"], effect["curve"]["levels"]
    if effect["kind"] == "category":
        return 1, f"{name}, in place of {per}"
    if per == "doubling":
        return 1, f"doubling {name}"
    step = 10.0 ** floor(log10(levels[-1] - levels[0]) + 1e-9)
    step = min(step, 1) if effect["kind"] == "element" else step
    return step, f"+{with_unit(f'{step:g}', per)} {name}"


def turning(effect: Effect) -> str:
    """Like `highest near 30 at%`; empty unless the curve clearly turns."""
    unit = "" if effect["per"] == "doubling" else effect["per"]
    for word, level in (("highest", effect["peak"]), ("lowest", effect["trough"])):
        if level is not None:
            return f"{word} near {with_unit(rough(level, 3 if level >= 100 else 2), unit)}"
    return ""


def lesson(one: Property, effect: Effect) -> str | None:
    """None unless the effect is clear."""
    if turn := turning(effect):
        return f"{turn} {effect['name']}"
    if not effect["clear"]:
        return None
    step, words = stride(effect)
    amount = with_unit(_with_margin(effect, step), one.stated_unit)
    return f"{words}{',' * (effect['kind'] == 'category')} gives {amount}"


def effect_table(properties: Mapping[str, PropertyInsight]) -> list[dict[str, str]]:
    """A row for each input, and a column for each property whose model beats the mean."""
    learnt = [one for one in properties.values() if one["details"]]
    rows: dict[tuple[str, str], dict[str, str]] = {}
    strides: dict[tuple[str, str], tuple[float, str]] = {}
    for one in learnt:
        for effect in one["details"]:
            key = effect["name"], effect["per"]
            step, words = strides.setdefault(key, stride(effect))
            ends = [rough(effect["curve"]["levels"][n], 3) for n in (0, -1)]
            tried = "" if effect["kind"] == "category" else " to ".join(ends)
            blanks = dict.fromkeys((other["title"] for other in learnt), "")
            row = rows.setdefault(key, {"change": words, "data from": tried} | blanks)
            row[one["title"]] = _cell(effect, step)
    return list(rows.values())


def _cell(effect: Effect, step: float) -> str:
    turn = turning(effect)
    remark = f", {turn}" if turn else "" if effect["clear"] else ", unclear"
    return _with_margin(effect, step) + remark


def _with_margin(effect: Effect, step: float) -> str:
    """Like `+12 ± 4`, with as many decimals as the margin leaves meaningful."""
    gain, margin = step * effect["change"], step * (effect["high"] - effect["change"])
    margin = max(margin, abs(gain) / 1000) or 1
    decimals = -floor(log10(margin / 2))
    gain_shown, margin_shown = (
        f"{round(x, decimals):.{max(decimals, 0)}f}" for x in (abs(gain), margin)
    )
    sign = "" if not float(gain_shown) else "−" if gain < 0 else "+"
    return f"{sign}{gain_shown} ± {margin_shown}"
