"""A sample's rows as spots: where each was measured, and what was found there."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from statistics import fmean

from alloyloop.domain.record.castings import analysed
from alloyloop.domain.record.facts import OTHER_CONDITIONS, Measurement
from alloyloop.domain.record.ids import id_key, id_parts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.points import (
    POINT_OF,
    Position,
    Site,
    alloy_of,
    axis_of,
    position_in,
    site_in,
    sites_of,
)
from alloyloop.domain.results.libraries import SpotAnalysis, is_library
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold

_DEVIATION = re.compile(
    r"(?i)(?<![a-z])(sd|std|stdev|sigma|dev\w*|err(or)?|uncert\w*)(?![a-z])|[σ±]"
)
_LIBRARY_HEADER = re.compile(r"(wafer|library|deposit)(id|name|no\.?|number)?")


@dataclass
class Spot:
    """One row of a sample, from a file or from the record, with the position that it gives."""

    values: list[RowValue | Measurement] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    """Its rows in the file: several if an export lists replicates, and none if it is on record."""
    position: Position = field(default_factory=dict)

    @cached_property
    def cells(self) -> dict[str, str]:
        """The cells of the row that the campaign does not read, by header."""
        return next((json.loads(v.text) for v in self.values if v.property == "details"), {})

    @cached_property
    def analysis(self) -> tuple[str, str] | None:
        """The measured composition as its JSON text and its unit. None if the row has none."""
        return next(((v.text, v.unit) for v in self.values if v.property == "composition"), None)

    @cached_property
    def sites(self) -> list[Site]:
        """A `Site` for each kind of position that the row gives: coordinates first, then labels."""
        return sites_of(self.position)

    @property
    def identity(self) -> Hashable:
        """A key that the repeated rows of one point share: its site, or else its analysis."""
        return self.sites[0] if self.sites else self.analysis

    @property
    def findings(self) -> list[RowValue | Measurement]:
        """The row's numbers, composition and phase, which a point can have but a library cannot."""
        return [
            value
            for value in self.values
            if value.number is not None or value.property in ("composition", "phase")
        ]

    def without(self, axes: Collection[str]) -> "Spot":
        """A copy of the spot whose position leaves out these axes."""
        kept = {header: x for header, x in self.position.items() if axis_of(header) not in axes}
        return replace(self, position=kept)

    def locate(self, specimen: str) -> None:
        """Sets the spot's position from its cells and the name of its specimen."""
        self.position = position_in(self.cells | ({"specimen": specimen} if specimen else {}))


def spots_of(rows: Iterable[Row]) -> list[Spot]:
    """A spot for each row number among these rows of one sample, with its position."""
    by_number: dict[int, Spot] = defaultdict(Spot)
    for row in rows:
        by_number[row.number].values += row.values
        by_number[row.number].rows.append(row)
    for spot in by_number.values():
        spot.locate(spot.rows[0].specimen)
    return _without_counters(list(by_number.values()))


def mark_sites(rows: Sequence[Row]) -> None:
    """Sets the `site` of each of a sample's rows, unless the first row has no position."""
    for row in rows:
        row.site = site_in(json.loads(details_in(row) or "{}"))
        if not rows[0].site:
            return


def details_in(row: Row) -> str:
    """The row's cells that the campaign does not read, as JSON. Empty if there are none."""
    return next((value.text for value in row.values if value.property == "details"), "")


def analysis_key(text: str, unit: str) -> Hashable:
    """A key for an analysis that is the same in another unit, or once a spreadsheet saved it."""
    return tuple((name, round(amount, 4)) for name, amount in analysed(text, unit).items())


def by_identity(spots: Iterable[Spot]) -> list[list[Spot]]:
    """The spots grouped by point: by their site, or by their analysis if they have no position."""
    groups: dict[Hashable, list[Spot]] = defaultdict(list)
    for spot in spots:
        groups[spot.identity].append(spot)
    return list(groups.values())


def are_a_library(groups: Sequence[Sequence[Spot]]) -> bool:
    """Whether these groups, each of the spots at one position, are of different alloys."""
    analysed_groups = [group for group in groups if any(spot.analysis for spot in group)]
    if len(analysed_groups) < 2:
        return False
    units = {spot.analysis[1] for group in groups for spot in group if spot.analysis}
    return is_library([_as_analysis(group, len(units) > 1) for group in analysed_groups])


def is_mixed(group: Sequence[Spot]) -> bool:
    """Whether these spots, which share one position, are nevertheless of different alloys."""
    return len(group) > 1 and are_a_library([[spot] for spot in group])


def _as_analysis(group: Sequence[Spot], in_mixed_units: bool) -> SpotAnalysis:
    """The mean analysis and mean results of the spots at one position."""
    spots = [(spot, spot.analysis) for spot in group if spot.analysis]
    readings = [analysed(*given) if in_mixed_units else json.loads(given[0]) for _, given in spots]
    names = {name for reading in readings for name in reading}
    amounts = {name: fmean(reading.get(name, 0) for reading in readings) for name in names}
    numbers = defaultdict(list)
    for value in (value for spot in group for value in spot.values):
        if value.number is not None and not value.property.endswith("_sd"):
            numbers[value.property.removesuffix(OTHER_CONDITIONS)].append(value.number)
    # The mean of equal numbers need not equal them, so each distinct one counts once.
    results = {name: fmean({*same}) for name, same in numbers.items()}
    first = spots[0][0]
    coordinates = first.sites[0].coordinates if first.sites else ()
    return SpotAnalysis(amounts, _deviations(first.cells, names), results, coordinates)


def _deviations(cells: Mapping[str, str], elements: Collection[str]) -> dict[str, float]:
    """By element, the standard deviation of its amount, from columns such as `EDS Zr sd`."""
    deviations = {}
    for header, cell in cells.items():
        for element in (word for word in _words_of_a_deviation(header) if word in elements):
            if re.fullmatch(r"\d*[.,]?\d+", cell):
                deviations[element] = float(cell.replace(",", "."))
    return deviations


@lru_cache(maxsize=1024)
def _words_of_a_deviation(header: str) -> list[str]:
    """The words of a header, if its column holds absolute standard deviations. Otherwise empty."""
    is_absolute = _DEVIATION.search(header) and "rel" not in header.lower()
    return re.findall(r"[A-Za-z]+", header) if is_absolute else []


def _without_counters(spots: list[Spot]) -> list[Spot]:
    """The spots, with any label that only numbers repeated readings removed from their positions.

    A kind of label, such as a spot's number, is removed if most of its values cover several alloys.
    """
    while True:
        labelled = (spot for spot in spots if spot.sites and not spot.sites[0].coordinates)
        groups = by_identity(labelled)
        mixed = [group for group in groups if is_mixed(group)]
        if 2 * len(mixed) <= len(groups):
            return spots
        axes = mixed[0][0].sites[0].axes
        spots = [spot.without(axes) for spot in spots]


def name_libraries(spec: Spec, ledger: Ledger, rows: Sequence[Row]) -> None:
    """Gives the rows of each imported library one name, so that they are matched as one sample's.

    They take their name from an export's `point_of`, or from a column such as `wafer`. A new
    library gets the mean of its analyses in place of a target. For a row without an analysis, that
    column serves as the id.
    """
    by_name: dict[str, list[Row]] = defaultdict(list)
    names: dict[int, str] = {}
    for row in rows:
        if not (row.name or row.composition or row.heat or row.has_analysis):
            row.name = _library_of(ledger, row)
        if row.number not in names and row.has_analysis:
            names[row.number] = _library_of(ledger, row)
        if name := names.get(row.number):
            by_name[id_key(name)].append(row)
    awaited = [record.sample.composition for record in ledger.pending(spec)] if by_name else []
    targeted = {id_key(row.name) for row in rows if row.composition} if by_name else set()
    for group in by_name.values():
        name = names[group[0].number]
        known = ledger.named(name)
        if len(group) < 2 and not (known or group[0].composition):
            continue
        spots = spots_of(group)
        is_exported = POINT_OF in spots[0].cells
        if not (is_exported or (known and known.points) or are_a_library(by_identity(spots))):
            continue
        for row in group:
            row.name, row.composition, row.if_atomic, row.leeway = name, None, None, {}
        analyses = [spot.analysis for spot in spots if spot.analysis]
        # The matcher refuses a new name without a target, since it may be an awaited sample's.
        may_be_ours = not is_exported and (id_parts(name) or _covers(analyses, awaited))
        if not (known or may_be_ours or id_key(name) in targeted):
            group[0].composition = alloy_of(analyses)


def _library_of(ledger: Ledger, row: Row) -> str:
    """The name of a row's possible library, from `point_of`, its id or a column like `wafer`.

    It is empty if there is none, or if the row names a sample that the ledger has.
    """
    if row.name and ledger.named(row.name):
        return ""
    details = details_in(row)
    if POINT_OF in details and (library := json.loads(details).get(POINT_OF)):
        return str(library)
    if row.name or row.composition:
        return "" if row.composition else row.name
    cells: dict[str, str] = json.loads(details or "{}")
    return next((cell for header, cell in cells.items() if names_a_library(header)), "")


@lru_cache(maxsize=1024)
def names_a_library(header: str) -> bool:
    """Whether a column with this header holds the names of libraries, like `wafer`."""
    return bool(_LIBRARY_HEADER.fullmatch(fold(header)))


def _covers(analyses: Sequence[tuple[str, str]], targets: Sequence[Mapping[str, float]]) -> bool:
    """Whether any target composition lies, in every element, within the range of the analyses."""
    compositions = [analysed(*analysis) for analysis in analyses] if targets else []

    def is_within(target: Mapping[str, float], name: str) -> bool:
        amounts = [composition.get(name, 0) for composition in compositions]
        return min(amounts) <= target.get(name, 0) <= max(amounts)

    return any(
        all(is_within(target, name) for name in {*target, *compositions[0]}) for target in targets
    )
