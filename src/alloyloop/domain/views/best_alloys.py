"""The best alloys as they are shown, and the better ones that the user may not take."""

from collections.abc import Iterable, Iterator

from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.record.points import point_in_words
from alloyloop.domain.record.ranking import Cause, ParetoRanking
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import counted
from alloyloop.domain.views.incumbent import comparisons
from alloyloop.domain.views.shortfalls import missed_targets
from alloyloop.domain.views.status_fields import BestAlloy, Relative

_MOST_LISTED_MELTS = 4
"""The most melts whose values are listed one by one. For more, only the range is given."""


def _results(
    ranking: ParetoRanking, row: int, own: bool = False
) -> dict[str, tuple[Property, float, int]]:
    """(property, value, bound) by name, for the objectives and limits of `ranking.records[row]`.

    `bound` is 1 or -1 if the value is only a lower or upper bound, and otherwise 0. The values are
    those of all its alloy's melts together. With `own`, the objectives have the values of this one
    melt.
    """
    spec = ranking.spec
    values = ranking.own_values if own else ranking.values
    bounds = ranking.own_bounds if own else ranking.bounds
    results: dict[str, tuple[Property, float, int]] = {
        objective.name: (objective, float(values[row, column]), int(bounds[row, column]))
        for column, objective in enumerate(spec.objectives)
    }
    for limit in spec.limits:
        if (value := ranking.value(row, limit.name)) is not None:
            results.setdefault(limit.name, (limit, value, ranking.bound(row, limit.name)))
    return results


def best_alloy(ranking: ParetoRanking, row: int, own: bool = False) -> BestAlloy:
    """The sample `ranking.records[row]` with its values and remarks, as `status` shows it.

    The values are those of all its alloy's melts together. With `own`, the objectives have the
    values of this one melt.
    """
    spec, record, results = ranking.spec, ranking.records[row], _results(ranking, row, own)
    remarks = [*reservations(ranking, row), melts_in_words(ranking, row)]
    if row in ranking.incumbent_rows:
        remarks.insert(0, "the incumbent")
    if record.library:
        remarks.append(point_in_words(record.sample, record.library.short_name))
    best: BestAlloy = {
        "sample_id": record.id,
        "alloy": spec.space.label(record.sample.candidate),
        "formula": spec.space.formula(record.sample.composition),
        "treatment": dict(record.sample.treatment),
        "lab_id": ", ".join(record.aliases),
        "batch": record.sample.batch,
        "measured_alloy": record.measured_formula(spec),
        "values": {objective.name: results[objective.name][1] for objective in spec.objectives},
        "melts": [ranking.records[melt].id for melt in ranking.melts.of(row)],
        "limits": {
            limit.name: results[limit.name][1] for limit in spec.limits if limit.name in results
        },
        "bounds": {name: SIGNS[bound] for name, (_, _, bound) in results.items() if bound},
        "shown": {name: prop.shown(value, bound) for name, (prop, value, bound) in results.items()},
        "phase": record.phase(spec),
        "remark": "; ".join(filter(None, remarks)),
    }
    if record.sample.melt:
        best["melt_id"] = record.melt
    if spec.incumbent:
        best["vs_incumbent"] = _compared(ranking, row, own)
    return best


def _compared(ranking: ParetoRanking, row: int, own: bool = False) -> dict[str, Relative]:
    """By property, the values of `ranking.records[row]` relative to the incumbent alloy's.

    The result is empty for the incumbent itself.
    """
    values = {name: (x, bound) for name, (_, x, bound) in _results(ranking, row, own).items()}
    is_itself = row in ranking.incumbent_rows
    return {} if is_itself else comparisons(ranking.spec, ranking.baselines, values)


def left_out(ranking: ParetoRanking) -> list[BestAlloy]:
    """The samples that would be best alloys but are excluded, each with the cause as its remark."""
    excluded = [best_alloy(ranking, row) for rows in ranking.left_out.values() for row in rows]
    return [*excluded, *(_unrepeated_melt(ranking, row) for row in ranking.lucky)]


def _unrepeated_melt(ranking: ParetoRanking, row: int) -> BestAlloy:
    """The entry for a sample that would be on the Pareto front if its alloy had no worse melts.

    It has the own values of `ranking.records[row]`. Its remark gives the weakest melt in each
    objective where this melt is above its alloy.
    """
    spec, own_values, remarks = ranking.spec, ranking.own_values, []
    for column, objective in enumerate(spec.objectives):
        if merit(objective, own_values[row, column]) > ranking.merits[row, column]:
            melts = ranking.melts.with_value(row, objective.name)
            weakest = melts[int(merit(objective, own_values[melts, column]).argmin())]
            value = objective.amount(
                own_values[weakest, column], ranking.own_bounds[weakest, column]
            )
            name = ranking.records[weakest].short_name
            remarks.append(f"the same alloy gave {objective.bare_name} {value} as {name}")
    return {**best_alloy(ranking, row, own=True), "remark": "; ".join(remarks)}


def reservations(ranking: ParetoRanking, row: int) -> list[str]:
    """Phrases that say why `ranking.records[row]` is doubtful, excluded or misses a target."""
    doubts = [doubt.words for doubt in ranking.doubts(row)]
    remarks = [*ranking.objections(row), *doubts, *ranking.melts.dissent(row)]
    return list(dict.fromkeys([*remarks, *missed_targets(ranking, row), *ranking.near_misses(row)]))


def melts_in_words(ranking: ParetoRanking, row: int) -> str:
    """The repeated results of an alloy, like `its 2 melts gave strength 820 and 900 MPa`.

    The alloy is that of `ranking.records[row]`. The text is empty if no value was repeated.
    """
    spec, clauses, melts = ranking.spec, [], set()
    for name in dict.fromkeys(goal.name for goal in (*spec.objectives, *spec.limits)):
        if name not in spec.measured or len(rows := ranking.melts.with_value(row, name)) < 2:
            continue
        melts.update(rows)
        prop, records = spec.measured[name], [ranking.records[n] for n in rows]
        values = [(record.mean(name) or 0, record.bound(name)) for record in records]
        if len(values) > _MOST_LISTED_MELTS:
            clauses.append(
                f"{prop.bare_name} {prop.shown(*min(values))} to {prop.amount(*max(values))}"
            )
        else:
            earlier = ", ".join(prop.shown(*value) for value in values[:-1])
            clauses.append(f"{prop.bare_name} {earlier} and {prop.amount(*values[-1])}")
    heats = ranking.melts.count(melts)
    pieces = f"{len(melts):,} melts"
    if heats < len(melts):
        pieces = f"{len(melts):,} coupons from {counted(heats, 'melt')}"
    return f"its {pieces} gave {', '.join(clauses)}" if clauses else ""


def values_in_words(ranking: ParetoRanking, row: int) -> str:
    """The objectives and limited properties of `ranking.records[row]`, like `strength 812 MPa`.

    Each is followed by its comparison with the incumbent alloy, if there is one.
    """
    compared = _compared(ranking, row)
    return ", ".join(
        _in_words([result]) + (f" ({compared[name]['shown']})" if name in compared else "")
        for name, result in _results(ranking, row).items()
    )


def _in_words(results: Iterable[tuple[Property, float, int]]) -> str:
    """Each (property, value, bound) with its name and unit, joined by commas."""
    return ", ".join(
        f"{prop.bare_name} {prop.amount(value, bound)}" for prop, value, bound in results
    )


def _nearest_miss(ranking: ParetoRanking) -> Iterator[str]:
    """A sentence on the sample that misses the limits by least, for a spec with only limits."""
    margins = ranking.values[:, 0]
    rows = [
        n
        for n, record in enumerate(ranking.records)
        if margins[n] < 0 and record.is_feasible(ranking.spec)
    ]
    if rows := [row for row in rows if ranking.allowed[row]]:
        row = max(rows, key=lambda n: margins[n])
        name, values = ranking.records[row].short_name, values_in_words(ranking, row)
        yield f"The nearest to meeting every limit is {name}: {values}."


def exclusions(ranking: ParetoRanking) -> Iterator[str]:
    """Yields sentences on samples that would be on the Pareto front, and why they are excluded.

    A sentence comes first if no alloy can be recommended, or none is within the references.
    """
    if ranking.spec.margin and not ranking.acceptable.any():
        yield from _nearest_miss(ranking)
    elif ranking.acceptable.any() and not ranking.front:
        yield "Every alloy that has all its results is left out, so none is recommended."
    elif ranking.front and not ranking.of_interest[ranking.front].any():
        references = (
            f"{objective.bare_name} {objective.amount(objective.reference)}"
            for objective in ranking.spec.objectives
            if objective.reference is not None
        )
        yield f"No alloy that you may take is within the reference ({', '.join(references)})."
    for cause, rows in ranking.left_out.items():
        first = rows[0]
        name = f"{ranking.records[first].short_name} ({values_in_words(ranking, first)})"
        sentences = [f"{name} is left out: {'; '.join(ranking.objections(first)[:2])}."]
        if cause == Cause.REMAKE:
            sentences.append("Another remake can settle it.")
        if len(rows) > 1:
            sentences.append(f"In all, {len(rows):,} samples that would lead are {cause}.")
        yield " ".join(sentences)
    for row in ranking.lucky[:1]:
        melt = _unrepeated_melt(ranking, row)
        results = _results(ranking, row, own=True)
        own_values = _in_words(results[objective.name] for objective in ranking.spec.objectives)
        yield (
            f"{ranking.records[row].short_name} would lead with {own_values}, but that result "
            f"is left out: {melt['remark']}. "
            f"The alloy counts with {values_in_words(ranking, row)}."
        )
