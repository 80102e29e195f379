"""What a campaign has learnt, as the answers to five questions."""

from collections.abc import Iterator

import numpy as np

from alloyloop.domain.arrays import Bools
from alloyloop.domain.models.cross_validation import HeldOut, cross_validate
from alloyloop.domain.models.effects import effects
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.heats import PASS_RATE, Heats, has_enough_results
from alloyloop.domain.models.melt_curves import melt_curves
from alloyloop.domain.models.melt_scatter import scatter
from alloyloop.domain.models.robustness import too_few_pass
from alloyloop.domain.optimizer.proposal import needs_seed, next_batch
from alloyloop.domain.optimizer.prospect import prospects
from alloyloop.domain.optimizer.remarks import drift_remarks, no_gain_remarks
from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.points import point_in_words
from alloyloop.domain.record.ranking import A_REMAKE, ParetoRanking
from alloyloop.domain.record.summaries import Effect, Prospect
from alloyloop.domain.spec.campaign import MAX_BATCH, Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import counted
from alloyloop.domain.views.balance import Recommendation, recommend
from alloyloop.domain.views.best_alloys import (
    best_alloy,
    exclusions,
    left_out,
    melts_in_words,
    reservations,
    values_in_words,
)
from alloyloop.domain.views.incumbent import incumbent_summary, incumbent_values
from alloyloop.domain.views.insight_fields import Insights, Leader, PropertyInsight
from alloyloop.domain.views.leaders import leaders, routes, without_settings
from alloyloop.domain.views.lessons import (
    effect_table,
    lesson,
    quality_in_words,
    scatter_in_words,
    verdict,
)
from alloyloop.domain.views.outlook import outlook
from alloyloop.domain.views.status_fields import BestAlloy, Status
from alloyloop.domain.views.why import why

_MOST_EFFECTS = 3
"""The most effects that the answer names for one property."""
_MOST_PROPERTIES = 3
"""The most properties whose effects the answer names."""


def insights(models: FittedModels, ledger: Ledger, status: Status) -> Insights:
    """What the campaign has learnt: answers to five questions, and the data behind them.

    The questions are which alloy to take, whether to go on, how good the models are, what each
    element does, and why the awaited alloys were picked.
    """
    spec, ranking, held_out = models.spec, models.data.ranking, cross_validate(models)
    properties = {
        name: _property_insight(models, name, scores) for name, scores in held_out.items()
    }
    forecasts = models.forecasts_of_samples(rows := np.array(ranking.front, dtype=int))
    ranking.preference[rows] = sum(
        models.direction(n) * forecast.mean for n, forecast in forecasts.items()
    )
    ranking.baselines = incumbent_values(models)
    front, choice, incumbent = leaders(models), recommend(ranking), incumbent_summary(ranking)
    runner_up, once_confirmed = (
        (choice.runner_up, choice.once_confirmed) if choice else (None, None)
    )
    prospect, advice = _prospect(models, ledger)
    grades = [
        f"{spec.measured[name].bare_name}: {quality_in_words(scores)}."
        for name, scores in held_out.items()
    ]
    return {
        "name": spec.name,
        "unit": spec.space.shown_unit,
        "treatment_units": spec.treatment_units,
        "simulated": spec.simulated,
        "objectives": status["objectives"],
        "limits": status["limits"],
        "incumbent": incumbent,
        "answers": {
            "take": "\n".join(
                [
                    " ".join(_take_sentences(ranking, front, choice)),
                    *_pass_rate_warning(models, choice),
                    *_once_confirmed_sentence(ranking, once_confirmed),
                    *_runner_up_sentence(
                        ranking, None if runner_up == once_confirmed else runner_up
                    ),
                    *([incumbent["words"]] if incumbent else []),
                    *exclusions(ranking),
                ]
            ),
            "go_on": advice,
            "picks": _picks_answer(spec, ledger),
            "models": "\n".join(
                grades + [x for name in held_out for x in drift_remarks(models, name)]
            )
            or "No property is measured, so none has a model.",
            "effects": _effects_answer(spec, properties),
        },
        "scatter": _scatter_answer(models, properties),
        "properties": properties,
        "effect_table": effect_table(properties),
        "at_the_expense_of": ""
        if spec.space.alloy
        else spec.space.base or "the others in proportion",
        "take": ranking.records[choice.take].id if choice else None,
        "once_confirmed": None if once_confirmed is None else ranking.records[once_confirmed].id,
        "runner_up": None
        if runner_up is None
        else without_settings(ranking, runner_up, spec.fixed_treatment),
        "leaders": front,
        "left_out": left_out(ranking) if ranking.fragile else status["left_out"],
        "routes": [
            {
                "route": name,
                "samples": int(members.sum()),
                "best": _best_of_route(ranking, members),
            }
            for name, members in routes(ranking).items()
        ],
        "prospect": prospect,
        "picks": status["awaited"],
        "next": status["next"],
    }


def _best_of_route(ranking: ParetoRanking, members: Bools) -> list[BestAlloy]:
    """The Pareto front among the samples in `members`, a mask over `ranking.records`.

    Their labels omit the settings that all members share.
    """
    if not (front := ranking.front_among(ranking.preferred(members))):
        return []
    first, *others = (
        r.treatment for r, is_member in zip(ranking.records, members, strict=True) if is_member
    )
    shared = [name for name in first if all(other.get(name) == first[name] for other in others)]
    return [without_settings(ranking, row, shared) for row in front]


def _property_insight(models: FittedModels, name: str, held: HeldOut) -> PropertyInsight:
    """The cross-validated scores of one property's model, with its effects and its scatter."""
    prop, records = models.spec.measured[name], models.data.ranking.records
    details = effects(models, name) if held.beats_the_mean else []
    columns = (x.tolist() for x in (held.rows, held.measured, held.predicted, held.low, held.high))
    return {
        "title": prop.title,
        "unit": prop.stated_unit,
        "r2": held.r2,
        "rmse": held.rmse,
        "coverage": held.coverage,
        "beats_the_mean": held.beats_the_mean,
        "verdict": " ".join(
            [verdict(prop, held, bool(models.ranges[name].levels)), *drift_remarks(models, name)]
        ),
        "effects": {effect["name"]: effect["change"] for effect in details},
        "details": details,
        "lessons": _clear_effects(prop, details),
        "held_out": [
            {
                "sample_id": records[row].id,
                "measured": measured,
                "bound": SIGNS[records[row].bound(name)],
                "predicted": {"value": value, "low": low, "high": high},
            }
            for row, measured, value, low, high in zip(*columns, strict=True)
        ],
        "scatter": scatter(models, name),
        "melt_curves": melt_curves(models, name),
    }


def _scatter_answer(models: FittedModels, properties: dict[str, PropertyInsight]) -> str:
    """A line for each property on how much its melts and coupons scatter."""
    lines = []
    for name, insight in properties.items():
        if deviations := insight["scatter"]:
            is_library = (
                models.data.results[name].heats > deviations["melts"] and not insight["melt_curves"]
            )
            piece = "point" if is_library else "coupon"
            lines.append(scatter_in_words(models.spec.measured[name], deviations, piece))
    return "\n".join(lines)


def _clear_effects(prop: Property, details: list[Effect]) -> list[str]:
    """The clear effects on a property in words: the top two elements, then the rest by size."""
    clear = [(effect["kind"], words) for effect in details if (words := lesson(prop, effect))]
    elements = [words for kind, words in clear if kind == "element"][: _MOST_EFFECTS - 1]
    return list(dict.fromkeys([*elements, *(words for _, words in clear)]))


def _prospect(models: FittedModels, ledger: Ledger) -> tuple[Prospect | None, str]:
    """(forecast of what the awaited samples or the next batch may gain, advice to go on or stop).

    The forecast is None if none can be made. It uses today's models, so it takes in results that
    came after the last proposal.
    """
    too_early = None, "Go on: the results are too few for a forecast."
    if needs_seed(models, ledger.last_batch + 1):
        return too_early
    picks = models.data.pending.take(slice(MAX_BATCH))
    melts = models.data.pending_melts[:MAX_BATCH].tolist() if models.spec.melts else []
    if awaited := len(picks):
        subject = (
            "The awaited sample has" if awaited == 1 else f"The {awaited} awaited samples have"
        )
    else:
        subject, (picks, melts) = "Another batch has", next_batch(models, ledger)
    if not (len(picks) or len(models.untried(models.survey))):
        return None, "Stop: every candidate has been tried."
    if remarks := no_gain_remarks(models, picks):
        return None, remarks[0]
    if not (forecast := prospects(models, ledger, picks, melts)):
        return too_early
    _, prospect = forecast
    return prospect, outlook(models.spec, ledger, prospect, subject) or ""


def _take_sentences(
    ranking: ParetoRanking, front: list[Leader], choice: Recommendation | None
) -> Iterator[str]:
    """Yields the sentences that describe the recommended alloy and any doubts about it."""
    if choice is None:
        yield "None yet."
        if not ranking.acceptable.any():
            yield "No sample has every objective, the wanted phase and values within limits."
        return
    row = choice.take
    take = front[ranking.front.index(row)]
    yield f"{_alloy_in_words(ranking, row)}."
    if row in ranking.incumbent_rows:
        yield "It is the incumbent."
    if library := ranking.records[row].library:
        yield f"It is {point_in_words(ranking.records[row].sample, library.short_name)}."
    if melts := melts_in_words(ranking, row):
        yield f"{melts[0].upper()}{melts[1:]}."
    if len(ranking.spec.objectives) > 1 and len(front) > 1:
        rank = "best balance" if ranking.of_interest[row] else "nearest to the reference"
        if ranking.of_interest[row] and any(
            objective.weight for objective in ranking.spec.objectives
        ):
            rank += ", by your weights,"
        if choice.of_the_whole_front:
            yield f"It is the {rank} of the {len(front)} alloys on the front."
        else:
            yield f"It is the {rank} of the alloys that have nothing left to show."
    if doubts := [*filter(None, [take["noisy"], *reservations(ranking, row)])]:
        yield f"But {'; '.join(doubts)}."
    remedies = _remedies(ranking, row)
    if take["noisy"]:
        yield "Remake it before you rely on it."
    if remedies and not (take["noisy"] and remedies == A_REMAKE):
        yield f"To be confirmed, it needs {remedies}."


def _pass_rate_warning(models: FittedModels, choice: Recommendation | None) -> Iterator[str]:
    """Yields advice to use `qualify`, if new melts of the recommended alloy may miss a limit.

    There is none without a tested, numeric limit. It is always given if the forecasts include the
    scatter between melts. Otherwise it is given only if the predicted pass rate is below
    `PASS_RATE`, and then states that rate.
    """
    if not (choice and any(not limit.levels for limit in models.spec.tested_limits)):
        return
    advice = "`qualify` looks for an aim and a window at which nearly all heats pass."
    if models.has_scatter:
        yield advice
    elif all(has_enough_results(models, name) for name in models.objective_and_limit_models):
        aim = models.data.targets.take([choice.take])
        if (rate := Heats(models).pass_rates(aim, models.forecasts(aim))[0]) < PASS_RATE:
            yield f"If it is melted again, {too_few_pass(rate)}. {advice}"


def _once_confirmed_sentence(ranking: ParetoRanking, row: int | None) -> Iterator[str]:
    """Yields a text saying that `ranking.records[row]` would be recommended once confirmed.

    It yields nothing if `row` is None.
    """
    if row is not None:
        remark = best_alloy(ranking, row)["remark"]
        yield (
            f"Once confirmed, the choice would be {_alloy_in_words(ranking, row)} ({remark}). "
            f"It needs {_remedies(ranking, row)}."
        )


def _remedies(ranking: ParetoRanking, row: int) -> str:
    """What would remove the doubts about `ranking.records[row]`, like `a remake`."""
    return " and ".join(dict.fromkeys(doubt.remedy for doubt in ranking.doubts(row)))


def _runner_up_sentence(ranking: ParetoRanking, row: int | None) -> Iterator[str]:
    """Yields a sentence on `ranking.records[row]` as the runner-up. Nothing if `row` is None."""
    if row is not None:
        words = f"The runner-up is {_alloy_in_words(ranking, row)}"
        remark = best_alloy(ranking, row)["remark"]
        yield f"{words} ({remark})." if remark else f"{words}."


def _alloy_in_words(ranking: ParetoRanking, row: int) -> str:
    """`ranking.records[row]` as text, like `A7, Ni-12Cr wt%, anneal 900: strength 812 MPa`."""
    formula, *settings = without_settings(ranking, row, ranking.spec.fixed_treatment)[
        "alloy"
    ].split(", ")
    if ranking.spec.space.by_weight and not ranking.spec.space.alloy:
        formula += " wt%"
    names = [ranking.records[row].short_name, formula, *settings]
    return f"{', '.join(names)}: {values_in_words(ranking, row)}"


def _picks_answer(spec: Spec, ledger: Ledger) -> str:
    """A few sentences on why the awaited samples, or those of the last batch, were picked."""
    awaited = ledger.pending(spec)
    samples = [record.sample for record in awaited or ledger.batch(ledger.last_batch)]
    if not (samples and samples[0].batch):
        return "No alloy has been picked yet."
    whole = f"the {counted(len(samples), 'awaited sample')}" if awaited else "the last batch"
    judged = [sample for sample in samples if "front_chance" in sample.reasons]
    if not judged:
        return f"{samples[0].id}, of {whole}: {why(spec, ledger, samples[0])}"
    explorers = sum(sample.reasons.get("explores", False) for sample in judged)
    exploiters = len(judged) - explorers
    beyond = sum(bool(sample.reasons.get("beyond_data")) for sample in judged)
    best = max(judged, key=lambda sample: sample.reasons["front_chance"])
    outside = f"; {_count_with_verb(beyond, 'lie')} outside all data" if beyond else ""
    return (
        f"Of {whole}, {_count_with_verb(exploiters, 'exploit')} what is known and "
        f"{_count_with_verb(explorers, 'explore')}{outside}. "
        f"The most promising is {best.id}, {spec.space.formula(best.composition)}. "
        f"{why(spec, ledger, best)}"
    )


def _count_with_verb(count: int, verb: str) -> str:
    """The count as the subject of the verb, like `none explores` or `3 explore`."""
    return f"{count} {verb}" if count > 1 else f"{count or 'none'} {verb}s"


def _effects_answer(spec: Spec, properties: dict[str, PropertyInsight]) -> str:
    """A line for each property with its largest clear effects, or the reason that there is none."""
    lines = [
        f"{spec.measured[name].bare_name}: {'; '.join(insight['lessons'][:_MOST_EFFECTS])}."
        for name, insight in properties.items()
        if insight["lessons"]
    ]
    if lines:
        return "\n".join(lines[:_MOST_PROPERTIES])
    if any(insight["beats_the_mean"] for insight in properties.values()):
        return "No single effect is clear yet: each could still be zero."
    return "No effect is shown, since no model has yet been found better than the mean."
