"""A claim in numbers and words: the answer of `qualify`, and the content of the data sheet."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.cross_validation import FEWEST_ALLOYS, cross_validate
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.heats import Heats, has_enough_results
from alloyloop.domain.models.melting import FEWEST_ANALYSES
from alloyloop.domain.models.robustness import with_scatter
from alloyloop.domain.optimizer.pick_reasons import beyond_range
from alloyloop.domain.optimizer.proposal import next_batch
from alloyloop.domain.qualification.aim import beyond_bounds
from alloyloop.domain.qualification.claim import HEATS, PassRateClaim
from alloyloop.domain.qualification.draws import melted, uniforms
from alloyloop.domain.qualification.fields import (
    ConfirmationHeat,
    Deviations,
    ExpectedProperty,
    NearbySample,
    Qualification,
)
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.incumbent import Baseline
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.space.allowance import breaches
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Limit, Property
from alloyloop.domain.text import counted, percent, rough, supported_digits
from alloyloop.domain.views.best_alloys import values_in_words
from alloyloop.domain.views.incumbent import incumbent_values, relative
from alloyloop.domain.views.lessons import quality_in_words
from alloyloop.domain.views.weigh_out import charges

_NEARBY = 4
"""How many samples near the aim are shown."""
_SEARCHED = 4
"""How many heats are proposed if the results support no window."""


def qualification(
    models: FittedModels, ledger: Ledger, required: float, sample: Record | None
) -> tuple[Qualification, list[tuple[Candidate, str]]]:
    """The answer of `qualify`, and the heats to make next, each with its reason.

    The aim is the alloy of `sample`, or without one the best aim of the space. `required` is the
    share of heats that must pass. The key `next` is left empty for the caller.
    """
    spec = models.spec
    _check(spec, required, sample)
    answer = _without_an_aim(spec, required)
    if lacking := [
        name for name in models.objective_and_limit_models if not has_enough_results(models, name)
    ]:
        answer["verdict"] = (
            f"No window can be given yet: {' and '.join(lacking)} must first be measured on at "
            f"least {FEWEST_ALLOYS} samples."
        )
        return answer, []
    heats = Heats(models)
    claim = PassRateClaim.of(heats, required, _aim_of(spec, sample) if sample else None)
    aim, axes = claim.aim.candidate(0), heats.axes
    point, trials = axes.points(claim.aim)[0], _trials(claim, ledger)
    deviations = zip(axes.names, heats.melting.deviations(point).tolist(), strict=True)
    (charge,) = charges(spec, [Sample("aim", 0, aim.composition, aim.treatment)])
    grams = charge.grams if spec.sheet.feedstock else {}
    answer |= {
        "supported": claim.is_supported,
        "verdict": " ".join(_verdict(claim, sample)),
        "alloy": spec.space.label(aim),
        "aim": _amounts(spec, aim),
        "balance": _balance(claim),
        "treatment": aim.treatment,
        "scatter": {name: float(f"{x:.2g}") for name, x in deviations if x},
        "charge": {name: 100 * x / spec.sheet.ingot_grams for name, x in grams.items() if x},
        "tramp_elements": charge.tramps,
        "pass_rate": claim.pass_rate,
        "pass_rate_by_scatter": claim.pass_rate_by_scatter,
        "pass_rate_interval": claim.interval.tolist(),
        "chances": claim.chances,
        "properties": _properties(claim),
        "evidence": [*_evidence(claim)],
        "nearby": _nearby(claim),
        "confirmations": [_heat(heats, alloy, why) for alloy, why in trials],
    }
    if unseen := [name for name in charge.tramps if name not in spec.space.elements]:
        answer["evidence"].append(
            f"The models do not see {', '.join(unseen)}, so other scrap may change the properties."
        )
    if claim.is_supported:
        ends = _ends(claim)
        answer["window"] = {name: ends[name] for name in spec.space.elements if name in ends}
        answer["treatment_window"] = {v.name: ends[v.name] for v in spec.process if v.name in ends}
        answer["window_pass_rate"] = claim.window_pass_rate
    return answer, trials


def _check(spec: Spec, required: float, sample: Record | None) -> None:
    """Refuses a pass rate out of range, a spec without a measured limit, or an unusable sample."""
    if not 0.5 <= required <= 0.999:
        raise Refusal("The pass rate is a share from 0.5 to 0.999, such as 0.95.")
    if not (spec.tested_limits or spec.feasibility):
        raise Refusal(
            "A heat passes if it meets every limit, and campaign.toml has no limit on a measured "
            "property. Add the customer's under [[limits]]."
        )
    if sample and (unstated := [n for n in sample.unstated(spec) if n not in spec.fixed_treatment]):
        raise Refusal(f"{sample.id} has no {unstated[0]}, so its treatment cannot be an aim.")


def _aim_of(spec: Spec, sample: Record) -> Candidate:
    """A sample's nominal composition and treatment, with the spec's fixed settings filled in."""
    return Candidate(sample.sample.composition, spec.fixed_treatment | sample.treatment)


def _without_an_aim(spec: Spec, required: float) -> Qualification:
    """A qualification that has the campaign's details, and no aim, window or evidence yet."""
    return {
        "name": spec.name,
        "unit": spec.space.shown_unit,
        "simulated": spec.simulated,
        "required": required,
        "supported": False,
        "verdict": "",
        "alloy": "",
        "aim": {},
        "balance": None,
        "treatment": {},
        "window": {},
        "treatment_window": {},
        "constraints": [*spec.space.constraints],
        "scatter": {},
        "charge": {},
        "tramp_elements": {},
        "pass_rate": None,
        "pass_rate_by_scatter": None,
        "pass_rate_interval": None,
        "window_pass_rate": None,
        "chances": {},
        "properties": {},
        "evidence": [],
        "nearby": [],
        "confirmations": [],
        "incumbent": spec.incumbent.alloy if spec.incumbent else None,
        "units": {variable.name: variable.stated_unit for variable in spec.process},
        "next": "",
    }


def _amounts(spec: Spec, alloy: Candidate) -> dict[str, float]:
    """The amount of every element of the space in an alloy, in the space's unit."""
    amounts = spec.space.amounts(alloy.composition)
    return {name: round(amounts.get(name, 0.0), 4) for name in spec.space.elements}


def _balance(claim: PassRateClaim) -> str:
    """The symbol of the aim's balance element: the base, or else the most abundant one."""
    axes = claim.heats.axes
    return axes.names[axes.balance(axes.points(claim.aim)[0]).argmax()]


def _ends(claim: PassRateClaim) -> dict[str, list[float]]:
    """By name, the window's [low, high] for every element, and for each setting that may vary."""
    axes, window = claim.heats.axes, claim.window
    point = axes.points(claim.aim)[0]
    ends = np.column_stack([point - window.below, point + window.above])
    is_balance = axes.balance(point)
    ends[is_balance] = 100 - ends[axes.is_element & ~is_balance].sum(axis=0)[::-1]
    shown = axes.is_element | (window.below + window.above > 0)
    return {axes.names[n]: (ends[n].round(4) + 0.0).tolist() for n in np.flatnonzero(shown)}


def _verdict(claim: PassRateClaim, sample: Record | None) -> Iterator[str]:
    """The sentences that say whether the results support a window, and how many heats pass."""
    spec, required = claim.heats.models.spec, f"{100 * claim.required:g}%"
    # A rare miss of the phase can take the mean out of the central 90%.
    low, _, high = map(percent, sorted([*claim.interval, claim.pass_rate]))
    if claim.is_supported:
        yield f"The results support a window in which {required} of heats meet every limit."
        subject = "Of the heats melted to its aim,"
    elif sample:
        yield f"The results support no window for {required} of heats about {sample.short_name}."
        subject = "Of its heats,"
    else:
        yield f"The results support no window in which {required} of heats meet every limit."
        subject = "Of the heats of the nearest aim,"
    yield f"{subject} {percent(claim.pass_rate)} are expected to pass."
    alone = percent(claim.pass_rate_by_scatter)
    yield f"The scatter of melting and testing alone would let {alone} pass."
    if low != high:
        doubt = f"leaves {low} to {high} possible"
        yield f"The models' uncertainty, which more samples reduce, {doubt}."
    if not claim.is_supported:
        hardest = min(claim.chances, key=claim.chances.__getitem__)
        yield f"Most of the heats that fail do so on {hardest}."
        if claim.pass_rate >= claim.required:
            rate = percent(claim.narrow_pass_rate)
            yield f"In a window wide enough for the scatter of melting, {rate} would pass."
        elif claim.interval[1] < claim.required:
            yield "More heats of this aim are unlikely to change that."
            if not sample:
                yield "Unless the search finds a better one, relax that limit or widen the space."
    if broken := breaches(spec, [claim.aim.candidate(0)])[0]:
        yield f"The spec does not allow this aim: {' and '.join(broken)}."


def _properties(claim: PassRateClaim) -> dict[str, ExpectedProperty]:
    """What the heats of the aim are expected to show, for each limit and objective by name."""
    heats, models = claim.heats, claim.heats.models
    spec, spreads, at_aim = models.spec, heats.spreads_at(claim.aim), models.forecasts(claim.aim)
    limits, properties = {limit.name: limit for limit in spec.limits}, {}
    baselines = incumbent_values(models)
    normals = ndtri(uniforms(len(claim.melted), len(heats.axes.names) + 1)[:, -1])
    names = dict.fromkeys(goal.name for goal in (*spec.limits, *spec.objectives))
    for name in names:
        if name == spec.margin:
            continue
        described, aim = spec.described(name), at_aim[name]
        values, sizes = np.repeat(aim.median(), 3), None
        if heat := claim.measured.get(name):
            drawn = heat.warp.value(heat.mean + heat.deviation * normals)
            values = np.quantile(drawn, [0.5, 0.05, 0.95])
            values = models.ranges[name].as_reported(values) if name in models.ranges else values
            variances = [
                spreads[name].melting,
                spreads[name].testing,
                heats.model_variance(name, aim),
            ]
            sizes = (np.sqrt(variances) * aim.warp.slope(aim.mean))[:, 0].round(6).tolist()
        value, low, high = values.tolist()
        # The shorter side counts, so that a skewed range keeps the digits of its near end.
        uncertainty = min((side for side in (value - low, high - value) if side > 0), default=0)
        words = [_as_text(described, number, uncertainty) for number in (value, low, high)]
        deviations: Deviations | None = None
        if sizes and not described.levels:
            deviations = {"melting": sizes[0], "test": sizes[1], "models": sizes[2]}
        properties[name] = ExpectedProperty(
            title=described.title,
            value=value,
            low=low,
            high=high,
            shown=words[0] if words[1] == words[2] else "{} ({} to {})".format(*words),
            limit=_limit_in_words(limits[name]) if name in limits else "",
            chance=claim.chances.get(name),
            deviations=deviations,
            incumbent=_against(described, value, baselines.get(name), uncertainty),
        )
    return properties


def _as_text(described: Property, value: float, uncertainty: float) -> str:
    """The value as text: its level's name, or a number rounded to suit `uncertainty`."""
    if described.levels:
        return described.shown(value)
    return rough(value, supported_digits(value, uncertainty))


def _against(
    described: Property, value: float, baseline: Baseline | None, uncertainty: float
) -> str:
    """A value's change from the incumbent's as text, like `+12% on 276`; empty without `baseline`.

    An incumbent's value that was not measured is marked `(predicted)`, and is rounded for the
    `uncertainty` of the value.
    """
    if not baseline:
        return ""
    is_predicted = baseline.source == "predicted"
    digits = 4
    if is_predicted:
        digits = 3 if described.levels else min(supported_digits(baseline.value, uncertainty), 3)
    shown = described.shown(float(f"{baseline.value:.{digits}g}"), baseline.bound)
    words = f"{shown} (predicted)" if is_predicted else shown
    return f"{gap} on {words}" if (gap := relative(described, value, baseline)) else words


def _limit_in_words(limit: Limit) -> str:
    """A limit as a phrase, like `at least 300` or `2 to 5`."""
    if limit.min is not None and limit.max is not None:
        return f"{limit.shown(limit.min)} to {limit.shown(limit.max)}"
    if limit.min is not None:
        return f"at least {limit.shown(limit.min)}"
    return f"at most {limit.shown(limit.window[1])}"


def _evidence(claim: PassRateClaim) -> Iterator[str]:
    """The sentences on what a claim rests on: the models, the scatter, and the window's edges."""
    heats, models, window = claim.heats, claim.heats.models, claim.window
    validation, data = cross_validate(models), models.data
    for name in models.objective_and_limit_models:
        results = counted(data.results[name].count, "result")
        quality = quality_in_words(validation[name])
        yield f"{models.spec.measured[name].bare_name}, from {results}: {quality}."
    yield " ".join(_scatter_in_words(claim))
    if beyond := beyond_range(models, claim.aim, data.made)[0]:
        yield f"The aim lies outside all results ({', '.join(beyond)})."
    if not claim.is_supported:
        return
    rate, points = percent(claim.window_pass_rate), heats.axes.points(claim.melted)
    words = f"Of heats spread over the whole window, {rate} pass. At its corners, fewer do."
    if heats.melting.sources:
        words += f" {percent(_is_inside(claim, points).mean())} of heats should land in it."
    yield words
    outside = beyond_bounds(heats, claim.aim, window.below[None], window.above[None])[0]
    if names := [name for name, passes in zip(heats.axes.names, outside, strict=True) if passes]:
        yield (
            f"The aim is at the spec's bounds for {', '.join(names)}, so the window passes them by "
            "the scatter. If no heat may pass a bound, narrow that bound by as much."
        )


def _scatter_in_words(claim: PassRateClaim) -> Iterator[str]:
    """The sentences that say where the scatter of melting and of the test was taken from."""
    sources, axes = claim.heats.melting.sources, claim.heats.axes
    if stated := [name for name, count in sources.items() if not count]:
        yield f"The scatter of {', '.join(stated)} is as the spec states it."
    if analysed := {name: count for name, count in sources.items() if count}:
        heats = counted(max(analysed.values()), "heat")
        yield f"The scatter of {', '.join(analysed)} is from the analyses of {heats}."
    amounts = zip(axes.elements, axes.points(claim.aim)[0], strict=False)
    unknown = [name for name, amount in amounts if amount > 0 and name not in (axes.base, *sources)]
    if len(claim.heats.models.spec.space.alloy) == 1 and not sources:
        yield "The composition was not varied, so the window holds for metal like that tested."
    elif unknown:
        yield (
            f"The scatter of {', '.join(unknown)} is not known, so the plant is taken to melt as "
            f"steadily as this lab. State it under [space] scatter, or analyse {FEWEST_ANALYSES} "
            "heats."
        )
    data = claim.heats.models.data
    if len(data.ranking.melts.rows) or any(
        (readings.counts > 1).any() for readings in data.readings.values()
    ):
        yield "Each heat is tested once, with the scatter that the results show."
    else:
        yield (
            "No result was repeated, so the scatter of the test is hard to tell from the models' "
            "uncertainty. `remake --count` gives repeats."
        )


def _is_inside(claim: PassRateClaim, points: Floats) -> Bools:
    """Whether each row of `points`, (alloys, axes), is in the window, ignoring the balance."""
    axes, window = claim.heats.axes, claim.window
    gaps = np.nan_to_num(points - axes.points(claim.aim))
    inside = (-window.below - 1e-4 <= gaps) & (gaps <= window.above + 1e-4)
    return np.asarray((inside | axes.balance(axes.points(claim.aim))).all(axis=1))


def _nearby(claim: PassRateClaim) -> list[NearbySample]:
    """Up to `_NEARBY` tested samples nearest to the aim, with those inside the window first."""
    models = claim.heats.models
    data, encode = models.data, models.problem.space.encode
    ranking, inside = data.ranking, _is_inside(claim, claim.heats.axes.points(data.made))
    distances = np.linalg.norm(encode(data.made) - encode(claim.aim), axis=1)
    order = np.lexsort([distances, ~inside]).tolist()
    rows = [row for row in order if ranking.records[row].tested(models.spec)][:_NEARBY]
    passed, near = ranking.acceptable[rows], data.made.take(rows)
    chances = claim.heats.chances(near) if claim.heats.exact else {}
    for name in claim.heats.exact:
        passed &= chances[name] > 0.4  # On the limit itself, it is a half.
    return [
        {
            "sample_id": ranking.records[row].short_name,
            "alloy": models.spec.space.label(ranking.records[row].as_made),
            "results": values_in_words(ranking, row),
            "in_window": bool(inside[row]) and claim.is_supported,
            "passed": has_passed,
        }
        for row, has_passed in zip(rows, passed.tolist(), strict=True)
    ]


def _trials(claim: PassRateClaim, ledger: Ledger) -> list[tuple[Candidate, str]]:
    """The heats to make next, each with the reason for it.

    They are the aim and the worst corners of its window. If the claim is not supported, they are
    the search's next picks, after the aim if that may yet pass.
    """
    if claim.is_supported:
        return [
            (
                trial.alloy.candidate(0),
                f"the worst corner for {trial.limit}" if trial.limit else "the aim",
            )
            for trial in claim.confirmations[0]
        ]
    picks, _ = next_batch(with_scatter(claim.heats.models), ledger)
    aims = [(claim.aim.candidate(0), "the aim")] if claim.interval[1] >= claim.required else []
    picks = picks.without(claim.aim)
    rows = range(min(len(picks), _SEARCHED - len(aims)))
    return aims + [(picks.candidate(row), "the search for a better aim") for row in rows]


def _heat(heats: Heats, alloy: Candidate, why: str) -> ConfirmationHeat:
    """The report entry for one proposed heat: its alloy, its purpose and its chance of passing."""
    spec = heats.models.spec
    as_melted = melted(heats, Candidates.of(spec, [alloy]), HEATS)
    return {
        "alloy": spec.space.label(alloy),
        "composition": _amounts(spec, alloy),
        "treatment": alloy.treatment,
        "why": why,
        "chance": float(heats.pass_chances(as_melted).mean()),
    }
