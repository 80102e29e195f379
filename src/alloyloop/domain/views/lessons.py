"""A model's scores and effects, in words."""

from collections.abc import Mapping
from math import floor, log10

from alloyloop.domain.models.cross_validation import FEWEST_ALLOYS, HeldOut
from alloyloop.domain.record.summaries import Effect, Scatter
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import change_with_margin, counted, estimate, rough, with_unit
from alloyloop.domain.views.insight_fields import PropertyInsight

_QUALITY_WORDS = ((0.8, "well"), (0.5, "fairly well"), (0.0, "only roughly"))
"""The words for a model's quality, each with the R² that it must exceed."""
_ENOUGH_MELTS = 10


def quality_in_words(held: HeldOut) -> str:
    """A clause on how well a model predicts held-out values, like `predicted well (R² 0.91)`."""
    if held.rmse is None:
        kind = "melts" if held.by_melt else "alloys"
        words = f"too few {kind} to judge its model, which takes {FEWEST_ALLOYS}"
        within = held.within_libraries
        return f"{words}. Within a library: {quality_in_words(within)}" if within else words
    if held.r2 is None:
        return "every value is the same"
    score = f"R² {held.r2:.2f}".replace("-", "−")
    if held.beats_the_mean:
        return (
            f"predicted {next(word for least, word in _QUALITY_WORDS if held.r2 > least)} ({score})"
        )
    luck = ", which so few alloys can give by luck" if held.r2 > 0.1 else ""
    return f"its model is no better than the mean ({score}{luck})"


def verdict(prop: Property, held: HeldOut, has_levels: bool) -> str:
    """Sentences on a property's model: its R², and its RMSE and coverage or its hit rate."""
    words = f"{prop.bare_name}: {quality_in_words(held)}."
    if held.rmse is None or held.r2 is None:
        return words
    if has_levels:
        right = (held.predicted == held.measured).mean()
        scored = counted(len(held.rows), "held-out value")
        return f"{words} The level is right for {right:.0%} of {scored}."
    rmse = with_unit(estimate(held.rmse, held.rmse), prop.stated_unit)
    return (
        f"{words} RMSE {rmse}; {held.coverage:.0%} of "
        f"{counted(len(held.rows), 'held-out value')} lie in their 90% intervals."
    )


def scatter_in_words(prop: Property, scatter: Scatter, piece: str) -> str:
    """Sentences on a property's scatter within one melt and between melts.

    `piece` is what the samples of a melt are called: "coupon" or "point".
    """
    within, between = (
        with_unit(estimate(deviation, deviation), prop.stated_unit)
        for deviation in (scatter["coupon_to_coupon"], scatter["melt_to_melt"])
    )
    words = (
        f"{prop.bare_name}: ±{within} from {piece} to {piece} of one melt, by "
        f"{counted(scatter['coupons'], piece)} of {counted(scatter['melts'], 'melt')}."
    )
    if not (repeated := scatter["repeated_melts"]):
        return (
            f"{words} No alloy has been melted twice, so melt-to-melt scatter cannot yet be told "
            f"from the effect of composition. The models allow ±{between} for it."
        )
    rests = "That is rough, since it rests on only" if repeated < _ENOUGH_MELTS else "That rests on"
    return f"{words} ±{between} from melt to melt. {rests} {repeated} melts of repeated alloys."


def round_step(effect: Effect) -> tuple[float, str]:
    """The step for which an input's effect is quoted, and its text, like `+0.01 wt% B`.

    It is the largest power of ten within the input's range, and at most 1 for an element. It is 1
    for a category or a doubling.
    """
    name, per, levels = effect["name"], effect["per"], effect["curve"]["levels"]
    if effect["kind"] == "category":
        return 1, f"{name}, in place of {per}"
    if per == "doubling":
        return 1, f"doubling {name}"
    step = 10.0 ** floor(log10(levels[-1] - levels[0]) + 1e-9)
    step = min(step, 1) if effect["kind"] == "element" else step
    return step, f"+{with_unit(f'{step:g}', per)} {name}"


def turning_point_in_words(effect: Effect) -> str:
    """Where a curve turns, like `highest near 30 at%`. Empty if it does not clearly turn."""
    unit = effect["unit"]
    for word, level in (("highest", effect["peak"]), ("lowest", effect["trough"])):
        if level is not None:
            return f"{word} near {with_unit(rough(level, 3 if level >= 100 else 2), unit)}"
    return ""


def lesson(prop: Property, effect: Effect) -> str | None:
    """An effect in words, like `+1 wt% Cr gives +12 ± 5 MPa`, or `highest near 30 at% Cr`.

    The result is None if the curve has neither a clear turning point nor a clear slope.
    """
    if turn := turning_point_in_words(effect):
        return f"{turn} {effect['name']}"
    if not effect["clear"]:
        return None
    step, words = round_step(effect)
    amount = with_unit(_with_margin(effect, step), prop.stated_unit)
    comma = "," if effect["kind"] == "category" else ""
    return f"{words}{comma} gives {amount}"


def effect_table(properties: Mapping[str, PropertyInsight]) -> list[dict[str, str]]:
    """The effects as rows of text: one for each input, with a column for each property.

    A property is left out unless its model predicts better than the mean.
    """
    learnt = [insight for insight in properties.values() if insight["details"]]
    rows: dict[tuple[str, str], dict[str, str]] = {}
    steps: dict[tuple[str, str], tuple[float, str]] = {}
    for insight in learnt:
        for effect in insight["details"]:
            key = effect["name"], effect["per"]
            step, words = steps.setdefault(key, round_step(effect))
            ends = [rough(effect["curve"]["levels"][n], 3) for n in (0, -1)]
            tried = "" if effect["kind"] == "category" else " to ".join(ends)
            blanks = dict.fromkeys((other["title"] for other in learnt), "")
            row = rows.setdefault(key, {"change": words, "data from": tried} | blanks)
            row[insight["title"]] = _cell(effect, step)
    return list(rows.values())


def _cell(effect: Effect, step: float) -> str:
    """One cell of the effect table: the slope, and where the curve turns or that it is unclear."""
    slope = _with_margin(effect, step)
    if turn := turning_point_in_words(effect):
        return f"{slope}, {turn}"
    return slope if effect["clear"] else f"{slope}, unclear"


def _with_margin(effect: Effect, step: float) -> str:
    """The change for one step of the input, with its 90% margin, like `+12 ± 5`."""
    return change_with_margin(step * effect["change"], step * (effect["high"] - effect["change"]))
