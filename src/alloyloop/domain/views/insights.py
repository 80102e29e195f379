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
from alloyloop.domain.models.summaries import Effect, Prospect
from alloyloop.domain.optimizer.proposal import needs_seed, next_batch
from alloyloop.domain.optimizer.prospect import prospects
from alloyloop.domain.optimizer.remarks import drift_remarks, no_gain_remarks
from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.points import point_in_words
from alloyloop.domain.record.ranking import A_REMAKE, ParetoRanking
from alloyloop.domain.spec.campaign import MAX_BATCH, Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import counted
from alloyloop.domain.views.balance import Choice, choose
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
from alloyloop.domain.views.leaders import briefly, leaders, routes
from alloyloop.domain.views.lessons import effect_table, grade, lesson, scatter_in_words, verdict
from alloyloop.domain.views.outlook import outlook
from alloyloop.domain.views.status_fields import BestAlloy, Status
from alloyloop.domain.views.why import why

_LESSONS, _PROPERTIES = 3, 3
"""An answer names so many effects of each of so many properties."""


def insights(models: FittedModels, ledger: Ledger, status: Status) -> Insights:
    spec, ranking, held = models.spec, models.data.ranking, cross_validate(models)
    properties = {name: _property(models, name, one) for name, one in held.items()}
    forecasts = models.forecasts_of_samples(rows := np.array(ranking.front, dtype=int))
    ranking.preference[rows] = sum(models.direction(n) * one.mean for n, one in forecasts.items())
    ranking.baselines = incumbent_values(models)
    front, choice, incumbent = leaders(models), choose(ranking), incumbent_summary(ranking)
    second, better = (choice.runner_up, choice.once_confirmed) if choice else (None, None)
    prospect, advice = _prospect(models, ledger)
    grades = [f"{spec.measured[name].bare_name}: {grade(one)}." for name, one in held.items()]
    return {
        "name": spec.name,
        "unit": spec.space.shown_unit,
        "simulated": spec.simulated,
        "objectives": status["objectives"],
        "limits": status["limits"],
        "incumbent": incumbent,
        "answers": {
            "take": "\n".join(
                [
                    " ".join(_which(ranking, front, choice)),
                    *_of_its_heats(models, choice),
                    *_unconfirmed(ranking, better),
                    *_second(ranking, None if second == better else second),
                    *([incumbent["words"]] if incumbent else []),
                    *exclusions(ranking),
                ]
            ),
            "go_on": advice,
            "picks": _why(spec, ledger),
            "models": "\n".join(grades + [x for name in held for x in drift_remarks(models, name)])
            or "No property is measured, so none has a model.",
            "effects": _what(spec, properties),
        },
        "scatter": _scatter(models, properties),
        "properties": properties,
        "effect_table": effect_table(properties),
        "at_the_expense_of": ""
        if spec.space.alloy
        else spec.space.base or "the others in proportion",
        "take": ranking.records[choice.take].id if choice else None,
        "once_confirmed": None if better is None else ranking.records[better].id,
        "runner_up": None if second is None else briefly(ranking, second, spec.fixed_treatment),
        "leaders": front,
        "left_out": left_out(ranking) if ranking.fragile else status["left_out"],
        "routes": [
            {
                "route": name,
                "samples": int(counts.sum()),
                "best": _best_of_route(ranking, counts),
            }
            for name, counts in routes(ranking).items()
        ],
        "prospect": prospect,
        "picks": status["awaited"],
        "next": status["next"],
    }


def _best_of_route(ranking: ParetoRanking, counts: Bools) -> list[BestAlloy]:
    if not (front := ranking.front_among(ranking.preferred(counts))):
        return []
    first, *others = (r.treatment for r, own in zip(ranking.records, counts, strict=True) if own)
    shared = [name for name in first if all(one.get(name) == first[name] for one in others)]
    return [briefly(ranking, row, shared) for row in front]


def _property(models: FittedModels, name: str, held: HeldOut) -> PropertyInsight:
    one, records = models.spec.measured[name], models.data.ranking.records
    found = effects(models, name) if held.beats_the_mean else []
    columns = (x.tolist() for x in (held.rows, held.measured, held.predicted, held.low, held.high))
    return {
        "title": one.title,
        "unit": one.stated_unit,
        "r2": held.r2,
        "rmse": held.rmse,
        "coverage": held.coverage,
        "beats_the_mean": held.beats_the_mean,
        "verdict": " ".join(
            [verdict(one, held, bool(models.ranges[name].levels)), *drift_remarks(models, name)]
        ),
        "effects": {effect["name"]: effect["change"] for effect in found},
        "details": found,
        "lessons": _lessons(one, found),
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


def _scatter(models: FittedModels, properties: dict[str, PropertyInsight]) -> str:
    lines = []
    for name, insight in properties.items():
        if found := insight["scatter"]:
            is_library = (
                models.data.results[name].heats > found["melts"] and not insight["melt_curves"]
            )
            piece = "point" if is_library else "coupon"
            lines.append(scatter_in_words(models.spec.measured[name], found, piece))
    return "\n".join(lines)


def _lessons(one: Property, found: list[Effect]) -> list[str]:
    clear = [(effect["kind"], words) for effect in found if (words := lesson(one, effect))]
    elements = [words for kind, words in clear if kind == "element"][: _LESSONS - 1]
    return list(dict.fromkeys([*elements, *(words for _, words in clear)]))


def _prospect(models: FittedModels, ledger: Ledger) -> tuple[Prospect | None, str]:
    """By today's models, so it takes in results that came after the last proposal."""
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
    if not (foreseen := prospects(models, ledger, picks, melts)):
        return too_early
    return foreseen[1], outlook(models.spec, ledger, foreseen[1], subject) or ""


def _which(ranking: ParetoRanking, front: list[Leader], choice: Choice | None) -> Iterator[str]:
    """The sentences about the alloy to take."""
    if choice is None:
        yield "None yet."
        if not ranking.acceptable.any():
            yield "No sample has every objective, the wanted phase and values within limits."
        return
    row = choice.take
    take = front[ranking.front.index(row)]
    yield f"{_described(ranking, row)}."
    if row in ranking.incumbent_rows:
        yield "It is the incumbent."
    if library := ranking.records[row].library:
        yield f"It is {point_in_words(ranking.records[row].sample, library.short_name)}."
    if melts := melts_in_words(ranking, row):
        yield f"{melts[0].upper()}{melts[1:]}."
    if len(ranking.spec.objectives) > 1 and len(front) > 1:
        rank = "best balance" if ranking.of_interest[row] else "nearest to the reference"
        if ranking.of_interest[row] and any(one.weight for one in ranking.spec.objectives):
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


def _of_its_heats(models: FittedModels, choice: Choice | None) -> Iterator[str]:
    """A warning if the alloy to take met its limits with too little to spare."""
    if not (choice and any(not one.levels for one in models.spec.tested_limits)):
        return
    advice = "`qualify` looks for an aim and a window at which nearly all heats pass."
    if models.has_scatter:
        yield advice
    elif all(has_enough_results(models, name) for name in models.decisive):
        aim = models.data.targets.take([choice.take])
        if (rate := Heats(models).pass_rates(aim, models.forecasts(aim))[0]) < PASS_RATE:
            yield f"If it is melted again, {too_few_pass(rate)}. {advice}"


def _unconfirmed(ranking: ParetoRanking, row: int | None) -> Iterator[str]:
    """The sentences about the alloy that would be taken once confirmed, if there is one."""
    if row is not None:
        remark = best_alloy(ranking, row)["remark"]
        yield (
            f"Once confirmed, the choice would be {_described(ranking, row)} ({remark}). "
            f"It needs {_remedies(ranking, row)}."
        )


def _remedies(ranking: ParetoRanking, row: int) -> str:
    return " and ".join(dict.fromkeys(doubt.remedy for doubt in ranking.doubts(row)))


def _second(ranking: ParetoRanking, row: int | None) -> Iterator[str]:
    """The sentence about the runner-up, if there is one."""
    if row is not None:
        words = f"The runner-up is {_described(ranking, row)}"
        remark = best_alloy(ranking, row)["remark"]
        yield f"{words} ({remark})." if remark else f"{words}."


def _described(ranking: ParetoRanking, row: int) -> str:
    """Like `A7, Ni-12Cr wt%, anneal 900: strength 812 MPa`."""
    formula, *settings = briefly(ranking, row, ranking.spec.fixed_treatment)["alloy"].split(", ")
    if ranking.spec.space.by_weight and not ranking.spec.space.alloy:
        formula += " wt%"
    names = [ranking.records[row].short_name, formula, *settings]
    return f"{', '.join(names)}: {values_in_words(ranking, row)}"


def _why(spec: Spec, ledger: Ledger) -> str:
    awaited = ledger.pending(spec)
    samples = [record.sample for record in awaited or ledger.batch(ledger.last_batch)]
    if not (samples and samples[0].batch):
        return "No alloy has been picked yet."
    whole = f"the {counted(len(samples), 'awaited sample')}" if awaited else "the last batch"
    judged = [one for one in samples if "front_chance" in one.reasons]
    if not judged:
        return f"{samples[0].id}, of {whole}: {why(spec, ledger, samples[0])}"
    explorers = sum(one.reasons.get("explores", False) for one in judged)
    beyond = sum(bool(one.reasons.get("beyond_data")) for one in judged)
    best = max(judged, key=lambda one: one.reasons["front_chance"])
    return (
        f"Of {whole}, {_doing(len(judged) - explorers, 'exploit')} what is known and "
        f"{_doing(explorers, 'explore')}"
        + f"; {_doing(beyond, 'lie')} outside all data" * bool(beyond)
        + f". The best bet is {best.id}, {spec.space.formula(best.composition)}. "
        + why(spec, ledger, best)
    )


def _doing(count: int, verb: str) -> str:
    return f"{count or 'none'} {verb}{'s' * (count <= 1)}"


def _what(spec: Spec, properties: dict[str, PropertyInsight]) -> str:
    told = [
        f"{spec.measured[name].bare_name}: {'; '.join(one['lessons'][:_LESSONS])}."
        for name, one in properties.items()
        if one["lessons"]
    ]
    if told:
        return "\n".join(told[:_PROPERTIES])
    if any(one["beats_the_mean"] for one in properties.values()):
        return "No single effect is clear yet: each could still be zero."
    return "No effect is shown, since no model has yet been found better than the mean."
