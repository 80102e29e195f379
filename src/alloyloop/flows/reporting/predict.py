"""What the campaign's models expect of any alloy."""

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from alloyloop.adapters.tables.alloy_tables import asked_items, campaign_alloys
from alloyloop.adapters.tables.command_line_values import named_treatments
from alloyloop.adapters.tables.in_memory import exact_text
from alloyloop.adapters.tables.infer_readings import condition_columns
from alloyloop.advice import Command
from alloyloop.domain.alloys.composition import Candidate, Treatment, setting
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.models.conditions import Condition, goal_of, in_terms_of
from alloyloop.domain.models.fitted import MIN_KNOWN, FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.shipped_knowledge import AppliedPredictor
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.expectations import expectations, sample_expectations
from alloyloop.domain.optimizer.pick_reasons import beyond_range
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import side_of
from alloyloop.domain.quantities.settings import setting_of
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.summaries import AlloyPrediction
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, cell_text, fold, listed
from alloyloop.domain.views.incumbent import comparisons, incumbent_summary, incumbent_values
from alloyloop.domain.views.prediction_fields import Prediction
from alloyloop.flows.workspace import Workspace


class _Query(NamedTuple):
    """One alloy and treatment to predict, with the sample or the melt that it was named by."""

    formula: str
    alloy: Candidate
    sample_id: str | None = None
    melt: str = ""


@reproducibly()
def predict(workspace: Workspace, alloys: object, settings: Mapping[str, Cell]) -> list[Prediction]:
    """The models' predictions for `alloys`: one for each alloy and each possible treatment.

    `settings` fixes process variables, and test conditions that some property's `where` has. A
    process variable that neither it nor the alloy fixes takes each of its levels.
    """
    problem, ledger = workspace.current_problem()
    spec, data = problem.spec, TrainingData.of(problem.spec, ledger)
    problem, tested = problem.in_units(data.units), _test_conditions(spec, settings)
    treated = {name: value for name, value in settings.items() if name not in tested}
    queries = list(_queries(spec, ledger, alloys, treated))
    if not queries:
        return []
    phase = spec.feasibility and (problem.prior or spec.feasibility.estimate)
    has_a_law = any(applied.measure.convert for applied in problem.literature.values())
    if data.known < MIN_KNOWN and not (has_a_law or problem.earlier or phase):
        raise Refusal(
            f"Predictions need {MIN_KNOWN} measured samples, and there are {data.known}. No "
            "law or fitted model gives a value, and [optimizer] names no earlier table. "
            f"`{Command('phase predict')}` needs neither."
        )
    by_law = _laws_under(problem, data, dict(tested.values()))
    if by_law:
        problem = replace(problem, literature={**problem.literature, **by_law})
    conditions = _conditions_by_property(data, spec, tested.values(), by_law)
    models = FittedModels(problem, data).under(conditions)
    candidates = Candidates.of(spec, [query.alloy for query in queries])
    answers: list[AlloyPrediction] = [{} for _ in queries]
    for melt in dict.fromkeys(query.melt for query in queries):
        positions = [row for row, query in enumerate(queries) if query.melt == melt]
        for row, answer in zip(
            positions, _answers(models, candidates.take(positions), conditions, melt), strict=True
        ):
            answers[row] = answer
    places = {record.id: row for row, record in enumerate(data.ranking.records)}
    if shown := {n: places[name] for n, (_, _, name, _) in enumerate(queries) if name in places}:
        rows = np.array(list(shown.values()))
        for position, answer in zip(shown, sample_expectations(models, rows), strict=True):
            # What a sample has shown under the goal's condition is no answer for another.
            moved = {name: answers[position]["predictions"][name] for name in conditions}
            answers[position].update(answer)
            answers[position]["predictions"] |= moved
    headers = spec.property_headers
    predictions: list[Prediction] = [
        {
            "formula": written,
            "sample_id": name,
            "melt_id": melt or None,
            "composition": spec.space.amounts(alloy.composition),
            "unit": spec.space.shown_unit,
            "treatment_units": spec.treatment_units,
            "headers": dict(headers),
            "treatment": alloy.treatment,
            "conditions": dict(tested.values()),
            "simulated": spec.simulated,
            "wanted_phases": list(spec.feasibility.phases) if spec.feasibility else [],
            "probability": None,
            "predictions": {},
            "unpredicted": [name for name in spec.measured if name not in answer["predictions"]],
            "beyond_data": ways,
            **answer,
        }
        for (written, alloy, name, melt), answer, ways in zip(
            queries, answers, _beyond_data(models, candidates), strict=True
        )
    ]
    _compare_with_the_incumbent(models, predictions, {*conditions, *by_law})
    return predictions


def _compare_with_the_incumbent(
    models: FittedModels, answers: list[Prediction], moved: set[str]
) -> None:
    """Adds `incumbent` and `vs_incumbent` to each answer, if the spec has an incumbent alloy.

    `moved` names the properties that are predicted under another test condition than the goal's.
    They are not compared.
    """
    spec, ranking = models.spec, models.data.ranking
    moved = moved | {name for name, used in spec.derived.items() if moved & {*used}}
    known = {
        name: baseline for name, baseline in incumbent_values(models).items() if name not in moved
    }
    ranking.baselines |= known
    if incumbent := incumbent_summary(ranking):
        for answer in answers:
            intervals = answer["predictions"].items()
            values = {
                name: (interval["value"], side_of([interval.get("bound", "")]))
                for name, interval in intervals
            }
            answer["incumbent"] = incumbent
            answer["vs_incumbent"] = comparisons(spec, known, values)


def _beyond_data(models: FittedModels, alloys: Candidates) -> list[list[str]]:
    """For each alloy, phrases that say how it lies outside the range of the measured samples.

    The lists are empty while there are fewer than `MIN_KNOWN` measured samples. Until then laws and
    fitted models answer, and those have ranges of their own.
    """
    data = models.data
    if data.known < MIN_KNOWN or not len(data.made):
        return [[] for _ in range(len(alloys))]
    return beyond_range(models, alloys, data.made)


def _test_conditions(
    spec: Spec, settings: Mapping[str, Cell]
) -> dict[str, tuple[str, float | str]]:
    """The settings that are test conditions, as {typed name: (header in `where`, value)}.

    Each value is converted to the unit of its header.
    """
    goals = {header: goal for prop in spec.measured.values() for header, goal in prop.where.items()}
    conditions, variables = {}, {fold(variable.name) for variable in spec.process}
    for name in (name for name in settings if fold(name) not in variables):
        headers = [*goals]
        if len(matches := condition_columns(name, dict(enumerate(headers)))) != 1:
            if not goals:
                continue
            known = [*(variable.name for variable in spec.process), *headers]
            raise Refusal(
                f'"{name}" is no process variable or test condition.{nearest(name, known)}'
            )
        header = headers[matches[0]]
        given = setting_of(
            settings[name], header, parse_header(name).unit, spec.columns.decimal or "?."
        )
        if (value := in_terms_of(header, goals[header], given)) is None:
            raise Refusal(f'"{header}" needs a value like {goals[header]}, not "{settings[name]}".')
        conditions[name] = header, value
    return conditions


def _laws_under(
    problem: Problem, data: TrainingData, tested: Mapping[str, float | str]
) -> dict[str, AppliedPredictor]:
    """By property, its built-in law or model, set to the test conditions in `tested`.

    This covers only properties that have no result and no other prior, and whose law has an input
    for each condition that differs from the property's `where`.
    """
    laws = {}
    for name, applied in problem.literature.items():
        goal = problem.spec.measured[name].where
        asked = {header: tested[header] for header in goal if header in tested}
        is_alone = len(problem.outside_estimates[name]) == 1 and not data.results[name].count
        changed = [{**goal, header: x} for header, x in asked.items() if x != goal[header]]
        takes_all = all(
            applied.under(condition).settings != applied.settings for condition in changed
        )
        if changed and takes_all and is_alone and applied.measure.convert:
            laws[name] = applied.under({**goal, **asked})
    return laws


def _conditions_by_property(
    data: TrainingData,
    spec: Spec,
    tested: Iterable[tuple[str, float | str]],
    answered: Container[str],
) -> dict[str, Condition]:
    """By property, its `where` values with those in `tested` put in, if that changes any.

    `tested` has (header, value) pairs. It refuses a condition about which the results say nothing.
    Properties in `answered` are skipped.
    """
    conditions, values = {}, dict(tested)
    for name, measured in spec.measured.items():
        if name in answered:
            continue
        goal, seen = goal_of(measured), data.results[name].tested_at
        condition = tuple(map(values.get, measured.where, goal))
        for position, (header, value) in enumerate(zip(measured.where, condition, strict=True)):
            others = {earlier[position] for earlier in seen} - {goal[position]}
            if value != goal[position] and not (
                value in others if isinstance(value, str) else others
            ):
                raise Refusal(
                    f'No result tells how {name} changes with "{header}" = {cell_text(value)}. '
                    "Import tests under other conditions first."
                )
            if not isinstance(value, str):
                _check_reach(header, value, np.array([goal[position], *others], dtype=float))
        if condition != goal:
            conditions[name] = condition
    return conditions


def _check_reach(header: str, value: float, tested: Floats) -> None:
    """Refuses a test condition that is too far from those that were tested.

    It may lie beyond them by as much as their own range, but it may not pass zero.
    """
    low, high = tested.min(), tested.max()
    if not 2 * low - high <= value <= 2 * high - low or value <= 0 < low:
        raise Refusal(
            f'"{header}" = {value:g} is too far from the tests, which are at {low:g} to {high:g}.'
        )


def _queries(
    spec: Spec, ledger: Ledger, alloys: object, settings: Mapping[str, Cell]
) -> Iterator[_Query]:
    """Yields each (alloy, treatment) to predict, for the formulas, samples or melts in `alloys`.

    An alloy or a melt gets one query for each treatment that agrees with `settings`.
    """
    for given in asked_items(alloys):
        if isinstance(given, str) and (melt := _named_melt(spec, ledger, given)):
            yield from _coupons(spec, _piece_of(ledger, melt), {}, settings)
        elif isinstance(given, str) and (record := _named_sample(spec, ledger, given)):
            if not settings:
                formula = spec.space.formula(record.sample.composition)
                yield _Query(formula, record.as_made, record.id, record.sample.melt)
            elif spec.melts or record.sample.melt:
                yield from _coupons(spec, record, record.treatment, settings)
            else:
                raise Refusal(
                    f"{record.id} has its own treatment. Ask for its formula to vary that."
                )
        else:
            for written, alloy in campaign_alloys(given, spec):
                for treatment in _treatments(spec, written, alloy.treatment, settings):
                    yield _Query(written, Candidate(alloy.composition, treatment))


def _named_melt(spec: Spec, ledger: Ledger, written: str) -> str | None:
    """The id of the melt called `written`. None if there is none, or it is a sample or formula."""
    if ledger.named(written) or not (melt := ledger.melt_named(written)):
        return None
    return None if _is_a_formula(spec, written) else melt


def _piece_of(ledger: Ledger, melt: str) -> Record:
    """The first sample cut from `melt`. Refuses if its samples differ in target composition.

    That is so for a library.
    """
    pieces = ledger.melts.get(melt) or ledger.coupons_of(melt)
    if any(record.sample.composition != pieces[0].sample.composition for record in pieces):
        names = listed(record.id for record in pieces)
        raise Refusal(f"{melt} has many compositions. Name one of its points: {names}.")
    return pieces[0]


def _coupons(
    spec: Spec, piece: Record, kept: Treatment, settings: Mapping[str, Cell]
) -> Iterator[_Query]:
    """Yields a query for each treatment that a new coupon from the melt of `piece` could get.

    The treatments agree with `settings` and, for other variables, with `kept`.
    """
    cast = {name: x for name, x in piece.treatment.items() if name in spec.melt_variables}
    treatments = _treatments(spec, piece.melt, {}, {**cast, **kept, **settings})
    for name, level in cast.items():
        if treatments[0].get(name, level) != level:
            raise Refusal(
                f"{piece.melt} was cast with {name} = {setting(level)}, which no coupon can "
                "change. Ask for its formula to vary that."
            )
    formula = spec.space.formula(piece.sample.composition)
    for treatment in treatments:
        yield _Query(formula, replace(piece.as_made, treatment=treatment), None, piece.melt)


def _named_sample(spec: Spec, ledger: Ledger, written: str) -> Record | None:
    """The record of the sample with this id or name, or None if there is no such name.

    A name that is also a formula is read as the formula, which gives None. A name that is also a
    grade, such as D2, is read as the sample. An unknown id is refused.
    """
    if id_parts(written):
        return ledger.require(written)
    record = ledger.named(written)
    return None if record and _is_a_formula(spec, written) else record


def _is_a_formula(spec: Spec, written: str) -> bool:
    with suppress(Refusal):
        return not spec.space.read(written, ratios=False).grade
    return False


def _treatments(
    spec: Spec, written: str, from_row: Treatment, settings: Mapping[str, Cell]
) -> list[Treatment]:
    """Every treatment that agrees with `from_row` and `settings`. Refuses if these two conflict.

    `from_row` has the settings that came with the alloy, which a refusal calls `written`.
    """
    stated = {**from_row, **settings}.items()
    treatments = named_treatments(
        spec, {name: exact_text(x, spec.columns.decimal) for name, x in stated}
    )
    for name, level in from_row.items():
        if treatments[0].get(name, level) != level:
            raise Refusal(
                f'"{written}": its row gives {name} = {level}, and `treatment` gives '
                f"{treatments[0][name]}. Leave one of them out."
            )
    return treatments


def _answers(
    models: FittedModels, alloys: Candidates, conditions: Mapping[str, Condition], melt: str
) -> list[AlloyPrediction]:
    """The models' prediction for each alloy, as a coupon of `melt` if that is not empty.

    Where the spec's `estimate` formula has no value for an alloy, a model fitted without that
    formula is used. The model that relies on it would be too sure.
    """
    problem, data = models.problem, models.data
    answers = expectations(models.of_melt(melt), alloys)
    unaided = FittedModels(problem, data, estimates=False).under(conditions)
    column = partial(problem.space.column, alloys=alloys)
    for name, estimate in problem.spec.own_estimates.items():
        if data.readings[name].counts.any():
            values = problem.space.rules.formula(estimate, alloys, column)({})
            rows = np.flatnonzero(np.isnan(values))
            plain = expectations(unaided.of_melt(melt), alloys.take(rows)) if len(rows) else []
            for row, answer in zip(rows, plain, strict=True):
                answers[row]["predictions"][name] = answer["predictions"][name]
    return answers
