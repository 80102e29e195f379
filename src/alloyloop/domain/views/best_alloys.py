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

_LISTED = 4
"""Of more melts, only the range is given."""


def _results(
    ranking: ParetoRanking, row: int, own: bool = False
) -> dict[str, tuple[Property, float, int]]:
    """A sample's objectives and limited properties, each with its value and bound. They are those
    of its alloy; with `own`, the objectives are those of this melt."""
    spec = ranking.spec
    tables = (ranking.own_values, ranking.own_bounds) if own else (ranking.values, ranking.bounds)
    found: dict[str, tuple[Property, float, int]] = {
        one.name: (one, float(tables[0][row, column]), int(tables[1][row, column]))
        for column, one in enumerate(spec.objectives)
    }
    for limit in spec.limits:
        if (value := ranking.value(row, limit.name)) is not None:
            found.setdefault(limit.name, (limit, value, ranking.bound(row, limit.name)))
    return found


def best_alloy(ranking: ParetoRanking, row: int, own: bool = False) -> BestAlloy:
    """With `own`, it has the values of this one melt."""
    spec, record, results = ranking.spec, ranking.records[row], _results(ranking, row, own)
    remarks = [*reservations(ranking, row), melts_in_words(ranking, row)]
    if row in ranking.incumbent_rows:
        remarks.insert(0, "the incumbent")
    if record.library:
        remarks.append(point_in_words(record.sample, record.library.short_name))
    best: BestAlloy = {
        "sample_id": record.id,
        "alloy": spec.space.label(record.sample.candidate),
        "lab_id": ", ".join(record.aliases),
        "batch": record.sample.batch,
        "measured_alloy": record.measured_formula(spec),
        "values": {one.name: results[one.name][1] for one in spec.objectives},
        "melts": [ranking.records[melt].id for melt in ranking.melts.of(row)],
        "limits": {one.name: results[one.name][1] for one in spec.limits if one.name in results},
        "bounds": {name: SIGNS[bound] for name, (_, _, bound) in results.items() if bound},
        "shown": {name: one.shown(value, bound) for name, (one, value, bound) in results.items()},
        "phase": record.phase(spec),
        "remark": "; ".join(filter(None, remarks)),
    }
    if record.sample.melt:
        best["melt_id"] = record.melt
    if spec.incumbent:
        best["vs_incumbent"] = _compared(ranking, row, own)
    return best


def _compared(ranking: ParetoRanking, row: int, own: bool = False) -> dict[str, Relative]:
    values = {name: (x, bound) for name, (_, x, bound) in _results(ranking, row, own).items()}
    is_itself = row in ranking.incumbent_rows
    return {} if is_itself else comparisons(ranking.spec, ranking.baselines, values)


def left_out(ranking: ParetoRanking) -> list[BestAlloy]:
    """The samples that would be best alloys, but for what their remarks say."""
    excluded = [best_alloy(ranking, row) for rows in ranking.left_out.values() for row in rows]
    return [*excluded, *(_lucky_melt(ranking, row) for row in ranking.lucky)]


def _lucky_melt(ranking: ParetoRanking, row: int) -> BestAlloy:
    """With its own values, and those of the weakest melt in each objective that flatters it."""
    spec, own, remarks = ranking.spec, ranking.own_values, []
    for column, one in enumerate(spec.objectives):
        if merit(one, own[row, column]) > ranking.merits[row, column]:
            melts = ranking.melts.with_value(row, one.name)
            weakest = melts[int(merit(one, own[melts, column]).argmin())]
            value = one.amount(own[weakest, column], ranking.own_bounds[weakest, column])
            name = ranking.records[weakest].short_name
            remarks.append(f"the same alloy gave {one.bare_name} {value} as {name}")
    return {**best_alloy(ranking, row, own=True), "remark": "; ".join(remarks)}


def reservations(ranking: ParetoRanking, row: int) -> list[str]:
    """What speaks against a sample, and what it has still to show, as clauses."""
    doubts = [doubt.words for doubt in ranking.doubts(row)]
    remarks = [*ranking.objections(row), *doubts, *ranking.melts.dissent(row)]
    return list(dict.fromkeys([*remarks, *missed_targets(ranking, row), *ranking.near_misses(row)]))


def melts_in_words(ranking: ParetoRanking, row: int) -> str:
    """Like `its 2 melts gave strength 820 and 900 MPa`. Empty if no value was repeated."""
    spec, said, melts = ranking.spec, [], set()
    for name in dict.fromkeys(one.name for one in (*spec.objectives, *spec.limits)):
        if name not in spec.measured or len(rows := ranking.melts.with_value(row, name)) < 2:
            continue
        melts.update(rows)
        one, records = spec.measured[name], [ranking.records[n] for n in rows]
        values = [(record.mean(name) or 0, record.bound(name)) for record in records]
        if len(values) > _LISTED:
            said.append(f"{one.bare_name} {one.shown(*min(values))} to {one.amount(*max(values))}")
        else:
            earlier = ", ".join(one.shown(*value) for value in values[:-1])
            said.append(f"{one.bare_name} {earlier} and {one.amount(*values[-1])}")
    heats = ranking.melts.count(melts)
    pieces = f"{len(melts):,} melts"
    if heats < len(melts):
        pieces = f"{len(melts):,} coupons from {counted(heats, 'melt')}"
    return f"its {pieces} gave {', '.join(said)}" if said else ""


def values_in_words(ranking: ParetoRanking, row: int) -> str:
    """A sample's objectives and limited properties, like `strength 812 MPa, elongation 14%`."""
    compared = _compared(ranking, row)
    return ", ".join(
        _in_words([result]) + (f" ({compared[name]['shown']})" if name in compared else "")
        for name, result in _results(ranking, row).items()
    )


def _in_words(results: Iterable[tuple[Property, float, int]]) -> str:
    return ", ".join(f"{one.bare_name} {one.amount(value, bound)}" for one, value, bound in results)


def _nearest_miss(ranking: ParetoRanking) -> Iterator[str]:
    """With only limits, a sentence on the sample that misses them by least."""
    margins = ranking.values[:, 0]
    rows = [
        n for n, one in enumerate(ranking.records) if margins[n] < 0 and one.sound(ranking.spec)
    ]
    if rows := [row for row in rows if ranking.allowed[row]]:
        row = max(rows, key=lambda n: margins[n])
        name, values = ranking.records[row].short_name, values_in_words(ranking, row)
        yield f"The nearest to meeting every limit is {name}: {values}."


def exclusions(ranking: ParetoRanking) -> Iterator[str]:
    """Sentences that say which better alloys are left out and why, and whether any is left."""
    if ranking.spec.margin and not ranking.acceptable.any():
        yield from _nearest_miss(ranking)
    elif ranking.acceptable.any() and not ranking.front:
        yield "Every alloy that has all its results is left out, so none is recommended."
    elif ranking.front and not ranking.of_interest[ranking.front].any():
        references = (
            f"{one.bare_name} {one.amount(one.reference)}"
            for one in ranking.spec.objectives
            if one.reference is not None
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
        melt = _lucky_melt(ranking, row)
        results = _results(ranking, row, own=True)
        own = _in_words(results[one.name] for one in ranking.spec.objectives)
        yield (
            f"{ranking.records[row].short_name} would lead with {own}, but that result "
            f"is left out: {melt['remark']}. "
            f"The alloy counts with {values_in_words(ranking, row)}."
        )
