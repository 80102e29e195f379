"""Which point of a library a row is about."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, count

import numpy as np

from alloyloop.advice import ANY_FOLDER, Command, Place, Remedy
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import (
    TO_A_POINT,
    Confirmation,
    Fact,
    Measurement,
    Origin,
    Retraction,
    Sample,
    Withholding,
)
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.points import (
    IN_ORDER,
    POINT_OF,
    Site,
    alloy_of,
    is_coordinate,
    position_in_words,
    sites_of,
)
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.comparison import IF_REVISED, SUPERSEDE, Source
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.results.spots import (
    Spot,
    analysis_key,
    are_a_library,
    by_identity,
    details_in,
    is_mixed,
    mark_sites,
    spots_of,
)
from alloyloop.domain.text import counted, listed

_STAGE_ERROR, _OF_THE_SPACING = 0.25, 0.05
"""How far a value may lie from its point: in mm, and as a share of the way to the next point."""


class PointIndex:
    """The points of one library, by position and by analysis."""

    def __init__(self, points: Iterable[Record]) -> None:
        self._by_site: dict[Hashable, list[Record]] = defaultdict(list)
        self._by_analysis: dict[Hashable, dict[str, Record]] = defaultdict(dict)
        self._axes: dict[str, set[str]] = {}
        self._layouts: dict[tuple[str, ...], list[tuple[Record, list[float]]]] = defaultdict(list)
        self._places: dict[tuple[str, ...], Floats] = {}
        for point in points:
            every = [*point.values.get("composition", ()), *point.retracted]
            self.add(point, [(m.text, m.unit) for m in every if m.property == "composition"])

    def add(self, point: Record, analyses: Iterable[tuple[str, str]]) -> None:
        """Indexes a point by its position, and by these analyses, each a JSON text and its unit."""
        sites = sites_of(point.sample.place)
        self._axes[point.id] = {axis for site in sites for axis in site.axes}
        for site in sites:
            layout = self._layouts[site.axes]  # `find` needs the layouts of labels too.
            if site.coordinates:
                layout.append((point, site.coordinates))
            self._places.pop(site.axes, None)
            for size in range(1, len(site.axes) + 1):
                for axes in combinations(dict.fromkeys(site.axes), size):
                    self._by_site[site.axes, _part_of(site, axes)].append(point)
        for analysis in analyses:
            self._by_analysis[analysis_key(*analysis)][point.id] = point

    def find(self, spot: Spot) -> list[Record]:
        """The library's points that match a spot, by position or else by measured composition.

        Positions are compared by the first kind that both have: coordinates, then labels. The
        analyses are compared if they have no kind in common, or to choose among several points.
        """
        compared: set[str] = set()
        for site in spot.sites:
            parts = ((layout, _part_of(site, layout)) for layout in self._layouts)
            there = (point for key in parts for point in self._by_site.get(key, ()))
            if points := [point for point in there if compared.isdisjoint(self._axes[point.id])]:
                alike = {point.id for point in self.analysed_as(spot)} if points[1:] else ()
                return [point for point in points if point.id in alike] or points
            if not spot.analysis and (near := self._beside(site)):
                return near
            compared.update(site.axes)
        return [p for p in self.analysed_as(spot) if compared.isdisjoint(self._axes[p.id])]

    def _beside(self, site: Site) -> list[Record]:
        """A list with the nearest point, if that is within 0.25 mm of the site. Otherwise empty.

        The distance must also be at most 5% of that to the second nearest point.
        """
        given = dict(zip(site.axes, site.coordinates, strict=False))
        for axes, points in self._layouts.items():
            if len(points) < 2 or not given.keys() >= {*axes}:
                continue
            if axes not in self._places:
                self._places[axes] = np.array([place for _, place in points])
            distances = np.linalg.norm(self._places[axes] - [given[axis] for axis in axes], axis=1)
            nearest, second = np.argpartition(distances, 1)[:2]
            if distances[nearest] <= min(_STAGE_ERROR, _OF_THE_SPACING * distances[second]):
                return [points[nearest][0]]
        return []

    def analysed_as(self, spot: Spot) -> Collection[Record]:
        """The points that have, or have had, the same analysis as this spot."""
        key = analysis_key(*spot.analysis) if spot.analysis else None
        return self._by_analysis.get(key, {}).values()


def _part_of(site: Site, axes: Collection[str]) -> Hashable:
    """The pairs of axis and value that a site has on these axes."""
    return tuple(pair for pair in zip(site.axes, site.values, strict=True) if pair[0] in axes)


class PointMatcher:
    """Assigns the rows of a library to its points, and adds new points to the ledger."""

    def __init__(
        self, ledger: Ledger, source: Source, supersede: bool, cut_off: set[int], bad: BadRows
    ) -> None:
        """Prepares to match the rows of one file.

        `cut_off` has the ids of the measurements from half-written rows, which this file replaces.
        """
        self._ledger, self._source, self._supersede = ledger, source, supersede
        self._cut_off, self._bad = cut_off, bad
        self.created: list[Fact] = []
        """The new points, and the facts that move a sample's earlier values to them."""
        self.superseded: list[Measurement] = []
        """The values whose place this file takes, although it gives their sample none."""

    def split(self, record: Record, rows: list[Row]) -> dict[str, list[Row]] | None:
        """A library's rows by the id of their point. None if the sample is not a library.

        Rows about the whole library are under its own id.
        """
        if not (is_known := _has_points(record)):
            if record.sample.place or self._was_read_as_one_alloy(record):
                return None
            if len(rows) > 1 or record.values:
                mark_sites(rows)
            if not _may_be_a_library(record, rows):
                return None
        spots, recorded = spots_of(rows), self._recorded_spots(record)
        if not (is_known or self._shows_a_library(spots, recorded)):
            return None
        self._check_positions(record, spots)
        index, earlier = PointIndex(record.points), [*record.points]
        self._create_points(record, index, [*(s for s in recorded if s.sites), *spots])
        by_point: dict[str, list[Row]] = defaultdict(list)
        analysed = {
            point.id for spot in (*spots, *recorded) if spot.analysis for point in index.find(spot)
        }
        for spot in spots:
            try:
                by_point[self._point_of(record, index, spot, analysed).id] += spot.rows
            except Refusal as refusal:
                self._refuse(spot, refusal)
        for row in rows:
            row.site = None
        self._move_to_points(record, index, recorded, by_point)
        self._check_revision(record, index, earlier, spots, by_point)
        return by_point

    def _was_read_as_one_alloy(self, record: Record) -> bool:
        """Whether the sample has values from an earlier reading of this file, and so is no library.

        With `supersede` it is False, so that the file is judged again.
        """
        if self._supersede or not record.values:
            return False
        live = (value for same in record.values.values() for value in same)
        return any(value.event and value.file == self._source.file for value in live)

    def _shows_a_library(self, spots: list[Spot], recorded: list[Spot]) -> bool:
        """Whether a file's spots and the sample's recorded ones are of different alloys.

        A recorded spot counts only if it has a position, and only for values that the file does not
        restate.
        """
        if any(spot.analysis and POINT_OF in spot.cells for spot in spots):
            return True
        restated = {(spot.identity, value.property) for spot in spots for value in spot.values}
        standing = [
            replace(s, values=[v for v in s.values if (s.identity, v.property) not in restated])
            for s in recorded
            if s.sites
        ]
        groups = _joined_by_labels(by_identity([*standing, *spots]))
        return are_a_library(groups) or any(map(is_mixed, by_identity(spots)))

    def _recorded_spots(self, record: Record) -> list[Spot]:
        """A `Spot` for each file row that gave the sample a recorded value, with corrections."""
        by_origin: dict[Origin, Spot] = defaultdict(Spot)
        live = [m for same in record.values.values() for m in same if m.id not in self._cut_off]
        for value in live:
            by_origin[record.origin_of(value)].values.append(value)
        for spot in by_origin.values():
            specimens = (m.specimen for m in spot.values if isinstance(m, Measurement))
            spot.locate(next(specimens, ""))
        return list(by_origin.values())

    def _check_positions(self, record: Record, spots: list[Spot]) -> None:
        """Notes as bad the rows that lack a coordinate, or share a position with another alloy."""
        analysed = [spot for spot in spots if spot.analysis]
        cells = (pair for spot in analysed for pair in spot.position.items())
        numeric = {header: None for header, cell in cells if not isinstance(cell, str)}
        for header in filter(is_coordinate, numeric):
            for spot in (s for s in analysed if isinstance(s.position.get(header, ""), str)):
                refusal = Refusal(
                    f'"{header}" is {spot.cells.get(header) or "blank"}, but the other points of '
                    f"{record.short_name} have a number there.",
                    Remedy("Give the whole position."),
                )
                self._refuse(spot, refusal)
        for group in filter(is_mixed, by_identity(spot for spot in spots if spot.sites)):
            for spot in group:
                refusal = Refusal(
                    f"{len(group)} rows are at {position_in_words(spot.position)} on "
                    f"{record.short_name}, but their compositions differ by more than analysis "
                    "scatter.",
                    Remedy("Give each point its own position, and each library its own id."),
                )
                self._refuse(spot, refusal)

    def _create_points(self, record: Record, index: PointIndex, spots: list[Spot]) -> None:
        """Creates a point for each new position that has an analysis."""
        ids = (f"{record.id}-P{number:03}" for number in count(len(record.points) + 1))
        is_mapped = any(spot.sites for spot in spots if spot.analysis) or any(
            IN_ORDER not in point.sample.place for point in record.points if not point.is_untried
        )
        for group in by_identity(spot for spot in spots if spot.analysis):
            first = group[0]
            if index.find(first) or (is_mapped and not first.sites):
                continue
            analyses = list(dict.fromkeys(spot.analysis for spot in group if spot.analysis))
            name = next(filter(self._ledger.is_free, ids))
            point = Sample(name, record.sample.batch, alloy_of(analyses), record.treatment)
            point.melt = record.melt
            point.place = first.position or {IN_ORDER: len(record.points) + 1}
            self._create([point])
            index.add(self._ledger.records[name], analyses)

    def _point_of(
        self, record: Record, index: PointIndex, spot: Spot, analysed: Collection[str]
    ) -> Record:
        """The point that a spot is at. Refuses a spot that fits no point, or several.

        A row that has only a status or notes, and names no point, gets the library itself.
        """
        points = [p for p in index.find(spot) if p.id in analysed or any(p.values.values())]
        if len(points) == 1:
            return points[0]
        row = self._source.file, self._source.sheet, spot.rows[0].number
        was_taken_back = not self._supersede and any(m.origin == row for m in record.retracted)
        if was_taken_back or not spot.findings:
            return record
        name, place = record.short_name, position_in_words(spot.position)
        if points:
            raise Refusal(
                f"it could be {listed(point.id for point in points)}, which are points of {name}.",
                Remedy("Give the whole position, or the point's own id."),
            )
        example = next((p.sample.place for p in record.points if not p.is_untried), {})
        columns = ", ".join(f'"{header}"' for header in example if header != IN_ORDER)
        if place:
            advice = (
                "Give the measured composition in the row, or import the analyses of that position "
                "first."
            )
            if columns:
                advice += f" Its points are known by {columns}."
            raise Refusal(
                f"{name} is a library, and no composition was measured at {place}.", Remedy(advice)
            )
        raise Refusal(
            f"{name} is a library, and this row does not say at which point it was measured.",
            Remedy(
                f"Give {columns or 'its measured composition'}, or a point's own id, such as "
                f"{record.id}-P001."
            ),
        )

    def _move_to_points(
        self, record: Record, index: PointIndex, recorded: list[Spot], rows: dict[str, list[Row]]
    ) -> None:
        """Moves to the points the values that a sample got before it was known to be a library."""
        if not any(spot.findings for spot in recorded):
            return
        restating = {
            (row.number, value.property, value.text): self._ledger.records[name]
            for name, rows_of_point in rows.items()
            for row in rows_of_point
            for value in row.values
            if name != record.id and value.property != "details"
        }
        points: dict[Origin, Record] = {}
        unplaced: list[Measurement] = []
        for spot in (spot for spot in recorded if spot.findings):
            values = [value for value in spot.values if isinstance(value, Measurement)]
            keys = {(value.row or 0, value.property, value.text) for value in values}
            again = {restating[key].id: restating[key] for key in keys & restating.keys()}
            matches = index.find(spot) or ([] if spot.sites else [*again.values()])
            if len(matches) == 1:
                points[record.origin_of(values[0])] = matches[0]
            else:
                unplaced += [value for value in values if value in spot.findings]
        self._supersede_unplaced(record, unplaced, {name for _, name, _ in restating})
        moved_before = {r.measurement for r in self._ledger.retractions if r.cause == TO_A_POINT}
        taken_back = [value for value in record.retracted if value.id not in moved_before]
        live = [m for same in record.values.values() for m in same if m.id not in self._cut_off]
        for value in (*taken_back, *live):
            if point := points.get(record.origin_of(value)):
                self._create(list(self._moved(record, value, point, value not in taken_back)))

    def _moved(
        self, record: Record, value: Measurement, point: Record, is_live: bool
    ) -> Iterator[Fact]:
        """Yields the facts that move one value from a library to one of its points.

        A retracted value (`is_live` is False) moves too, so that a file which repeats it stays
        corrected.
        """
        copy = replace(value, id=len(self._ledger.measurements) + 1, sample=point.id, event=0)
        yield copy
        yield Retraction(value.id if is_live else copy.id, TO_A_POINT)
        if is_live and (cause := record.causes.get(value.id)):
            yield Withholding(copy.id, cause)
        elif is_live and any(fact.measurement == value.id for fact in self._ledger.confirmations):
            yield Confirmation(copy.id)

    def _supersede_unplaced(
        self, record: Record, unplaced: list[Measurement], given: Collection[str]
    ) -> None:
        """Supersedes a library's values that belong to no point, or else refuses the file.

        They are superseded only with `supersede`, and if the file has each of their properties in
        `given`.
        """
        kept = [m for m in unplaced if m.property.removesuffix("_sd") not in given]
        if self._supersede and not kept:
            self.superseded += unplaced
        elif unplaced:
            first = (kept or unplaced)[0]
            origin = Place(first.source, first.row) if first.row else "a correction"
            if not kept:
                remedy = Remedy("If this file replaces it", SUPERSEDE)
            elif first.row:
                remedy = Remedy(
                    "Withdraw that file, import this one, and then give those values again with "
                    "the positions of analysed points",
                    Command("correct", ANY_FOLDER, withdraw_file=first.source, reason=...),
                )
            else:
                remedy = Remedy(
                    "Take it back first",
                    Command("correct", ANY_FOLDER, record.id, withdraw=first.property, reason=...),
                )
            raise Refusal(
                f"it makes {record.short_name} a library, but the {first.property} from {origin} "
                f"belongs to none of its points ({counted(len(unplaced), 'such value')}).",
                remedy,
                place=Place(self._source.name),
            )

    def _check_revision(
        self,
        record: Record,
        index: PointIndex,
        earlier: list[Record],
        spots: list[Spot],
        rows: dict[str, list[Row]],
    ) -> None:
        """Supersedes the points that a revised file replaces with new ones, or refuses the file.

        A revision may change the very position or analysis that a point is known by. The point is
        then missing from the file, and a new one stands in its place.
        """
        new = record.points[len(earlier) :]
        by_file: dict[tuple[str | None, str], list[Record]] = defaultdict(list)
        for point in earlier if new else ():
            for value in point.values.get("composition", [])[:1]:
                if value.id not in self._cut_off and value.file != self._source.file:
                    by_file[value.file, value.source].append(point)
        if not by_file:
            return
        relocated = {
            point.id
            for spot in spots
            if spot.analysis and any(p.id in rows and not p.sample.event for p in index.find(spot))
            for point in index.analysed_as(spot)
        }
        repeated = {p.id for spot in spots if spot.analysis for p in index.find(spot)}
        is_all_new = self._supersede and not any(point.id in repeated for point in earlier)
        for (file, name), points in by_file.items():
            omitted = [point for point in points if point.id not in repeated]
            lost = [p for p in omitted if IN_ORDER in p.sample.place or p.id in relocated]
            is_replaced = is_all_new and (name == self._source.name or len(by_file) == 1)
            if not (lost and (is_replaced or 2 * len(omitted) < len(points))):
                continue
            if not self._supersede:
                raise Refusal(
                    f"it repeats most of {name}, but has new points in place of "
                    f"{listed(point.id for point in lost)}.",
                    IF_REVISED,
                    Remedy("If they are further points, give them in a file of their own."),
                    place=Place(self._source.name),
                )
            self.superseded += [
                value
                for point in lost
                for same in point.values.values()
                for value in same
                if value.file == file or not value.file or value.source == name
            ]

    def _refuse(self, spot: Spot, refusal: Refusal) -> None:
        """Notes the spot's row as a bad row."""
        number = spot.rows[0].number
        self._bad.note(self._source.sheet, number, refusal.placed(Place(self._source.name, number)))

    def _create(self, facts: Sequence[Fact]) -> None:
        """Adds facts to the ledger and to `created`."""
        self.created += facts
        self._ledger.add(facts)


def _has_points(record: Record) -> bool:
    """Whether a sample, or another coupon of its melt, has points with values."""
    if not (record.points or record.casting):
        return False
    coupons = record.casting.coupons if record.casting else [record]
    return any(any(point.values.values()) for coupon in coupons for point in coupon.points)


def _may_be_a_library(record: Record, rows: Sequence[Row]) -> bool:
    """Whether a sample and its new rows have several analyses, or one has a `point_of` cell."""
    given = [row for row in rows for value in row.values if value.property == "composition"]
    analyses = len(given) + len(record.values.get("composition", ()))
    return analyses > 1 or any(POINT_OF in details_in(row) for row in given)


def _joined_by_labels(groups: list[list[Spot]]) -> list[list[Spot]]:
    """The groups of spots that have an analysis, with the other groups merged into them.

    A group without an analysis joins the one group that shares a site with it, such as a point's
    label. If there is no single such group, it is dropped.
    """
    analysed = [group for group in groups if any(spot.analysis for spot in group)]
    bearers: dict[Site, list[list[Spot]]] = defaultdict(list)
    for group in analysed:
        for site in group[0].sites:
            bearers[site].append(group)
    for group in (group for group in groups if not any(spot.analysis for spot in group)):
        matches = next((bearers[site] for site in group[0].sites if site in bearers), [])
        if len(matches) == 1:
            matches[0] += group
    return analysed


def check_analysed(records: Iterable[Record]) -> None:
    """Refuses to leave a point with results but no analysis, since its alloy is then unknown."""
    for point in (record for record in records if record.sample.place and record.is_untried):
        live = (value for same in point.values.values() for value in same)
        if left := next((m for m in live if m.number is not None or m.property == "phase"), None):
            raise Refusal(
                f"{point.id} would have no measured composition, but keep its {left.property} "
                f"from {left.source}.",
                Remedy(
                    "Withdraw that first, or give the right composition at the same position with "
                    "`correct`, or with `import` and --supersede."
                ),
            )


def check_not_a_library(record: Record, values: Iterable[RowValue]) -> None:
    """Refuses a number, composition or phase for a whole library, since each point has its own."""
    if record.is_library and (findings := Spot([*values]).findings):
        raise Refusal(
            f"{record.short_name} is a library, and each of its points has its own "
            f"{findings[0].property}. Name a point, such as {record.id}-P001."
        )
