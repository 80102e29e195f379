"""EDS, XRF and spark analyses, whose points give a sample's measured composition.

- The unit comes from the headers, a column of units, a title or a footnote. XRF and spark
  analyses are in wt%. Otherwise it is that of [columns] or the space, or else at%, and nothing is
  recorded if only the other unit fits the sample's target.
- Columns that are headed by bare elements count only in a file that is named for its sample.
- `<LOD`, `n.d.` and a blank are 0. `bal`, or a base metal that the file lacks, is the rest.
- Elements outside the space are set aside, and the others are scaled to 100%. A point is left out
  if it has too much of them, or a total far from 100%. If most points are, nothing is recorded.
- EDS and XRF never give Li, Be, B, C, N or O. A file that does not state its technique is not
  recorded if it has more than twice the target of one of these, plus 1 at%.
- Of a smooth line scan without positions, only the mean is recorded.
- The instrument's counting errors are not used.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from alloyloop.adapters.instruments import points
from alloyloop.adapters.instruments.blocks import Blocks, blocks_of
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.adapters.instruments.spectra import (
    ATOMIC,
    NOT_DETECTED,
    WEIGHT,
    AnalysedPoint,
    Spectra,
    mentions_a_basis,
    spectra_in,
)
from alloyloop.adapters.tables.amounts import BALANCE_WORDS, MEASURED_SLACK
from alloyloop.adapters.tables.element_columns import element_sets, mapped_set
from alloyloop.domain.alloys.composition import Composition, from_weights, largest_gap, normalised
from alloyloop.domain.alloys.elements import MASS
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of
from alloyloop.domain.results.libraries import LIGHT_ELEMENTS, SpotAnalysis, is_library
from alloyloop.domain.results.spots import names_a_library
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, counted, listed, number

KIND = "analysis"
_TECHNIQUES = {
    "spark": r"spark|funken|oes|spectromaxx|spectrolab|burn|abfunk\w*",
    "XRF": r"p?xrf|rfa|niton|vanta|lod|error1s|pass/fail",
    "EDS": r"ed[sx]|edax|aztec|inca|esprit|e?zaf|kv|spe[ck]trum|[klm][ -]?series?"
    r"|[a-z]{1,2}[ -]+[klm][aα]?1?",
}
_X_RAYS = ("EDS", "XRF")
_PLACES = {"area", "site", "region", "position", "pos", "field", "map", "p", "pt", "bereich"}
_SAY_WHICH = 'Say which in its headers, or under [columns]: unit = "wt%".'
# These were chosen by judgement. They are in percent by weight, but for the total.
_TOTAL = (90.0, 110.0)
"""The range in percent that a point's amounts must add up to."""
_MOST_CONTAMINATION = 25.0
"""The most light elements from outside the space. A point with more is an oxide or a pore."""
_MOST_FOREIGN, _AN_INCLUSION = 3.0, 10.0
"""The most heavier elements from outside the space: in the mean, and at any one point."""


@dataclass
class _CheckedPoint:
    """A point whose amounts have been read as numbers and have passed the checks."""

    point: AnalysedPoint
    amounts: dict[str, float]
    """The amounts of the campaign's elements, in percent."""
    others: dict[str, float]
    """The amounts of all other elements, in percent by weight."""


def read(file: RawFile) -> Reading | None:
    """The composition in an EDS, XRF or spark export, or None if the file is not one."""
    blocks = blocks_of(file)
    tables, around = _tables(file, blocks)
    if not tables or not all(_is_an_analysis(table, file, around) for table in tables):
        return None
    if not blocks.is_whole:
        tables, around = _tables(file, blocks := blocks_of(file, whole=True))
    names, texts = points.header_block(around)
    words = [PurePosixPath(file.name).stem, *(cell for row in blocks.rows[:40] for cell in row)]
    technique = _technique(" | ".join(words))
    reading = Reading(f"{technique} {KIND}".strip(), names=names, header=texts)
    analysed = _points(tables, file.spec)
    if (
        analysed
        and all(point.name for point in analysed)
        and len({point.name for point in analysed}) > 1
    ):
        reading = replace(reading, names=[], header=[] if len(names) > 1 else texts)
    return _with_results(reading, file, blocks, analysed, technique, tables[0].id_title)


def _tables(file: RawFile, blocks: Blocks) -> tuple[list[Spectra], points.Rows]:
    """The tables that have an element of the campaign, and the lines outside all tables."""
    sheets = [spectra_in(rows, file.spec, blocks) for rows in blocks.sheets()]
    tables = [table for sheet_tables, _ in sheets for table in _unwrapped(sheet_tables)]
    ours = {*file.spec.space.elements}
    tables = [
        table for table in tables if any(ours & point.cells.keys() for point in table.points[:2])
    ]
    return tables, [line for _, lines in sheets for line in lines]


def _unwrapped(tables: list[Spectra]) -> list[Spectra]:
    """The tables, with each that only continues the element columns of another merged into it.

    Printed reports do this when the columns do not fit across the page.
    """
    whole: list[Spectra] = []
    for table in tables:
        before = whole[-1].points if whole else []
        pairs = list(zip(before, table.points, strict=False))
        is_alike = pairs and len(before) == len(table.points) and not table.is_by_element
        if is_alike and all(first.cells.keys().isdisjoint(second.cells) for first, second in pairs):
            for first, second in pairs:
                first.cells, first.in_ppm = first.cells | second.cells, first.in_ppm | second.in_ppm
        else:
            whole.append(table)
    return whole


def _technique(text: str) -> str:
    """The technique whose typical words are in a text: "spark", "XRF", "EDS" or an empty string."""
    text = text.lower().replace("_", " ")
    return next(
        (name for name, words in _TECHNIQUES.items() if re.search(rf"\b({words})\b", text)), ""
    )


def _is_an_analysis(table: Spectra, file: RawFile, around: points.Rows) -> bool:
    """Whether a table of amounts is an instrument's analysis that this format must read.

    Batch sheets, pools, earlier alloys and ordinary result files are not.
    """
    spec, ours = file.spec, points.campaign_stems(file.spec)
    for title in table.header:
        is_result = quantity_of(title).kind in (QuantityKind.PROPERTY, QuantityKind.TREATMENT)
        is_ours = points.stem(title) in ours or names_a_library(title)
        if is_ours or (is_result and not table.from_instrument):
            return False
        if not table.from_instrument and re.search(r"(?i)status|notes|\(g\)|grams|_g$", title):
            return False
        if points.is_formula_column(title, spec) and not table.is_by_element:
            return False
    if table.is_by_element:
        return table.from_instrument or file.is_named or bool(around)
    names = {point.name for point in table.points}
    is_a_scan = names == {""} and any(re.match(r"(?i)dist|abstand", t) for t in table.header)
    if _is_marked_as_measured(table, spec, has_ids="" not in names):
        has_limits = any("lod" in cell.lower() for p in table.points for cell in p.cells.values())
        return is_a_scan or has_limits or table.has_statistics
    if table.from_instrument or is_a_scan:
        return True
    is_named = file.is_named or bool(points.header_block(around)[0])
    labels = {re.sub(r"[\W\d_]+", "", name).lower() for name in names}
    are_points = all(not label or points.is_counter(label) or label in _PLACES for label in labels)
    has_ids = any(
        points.stem(t) in ("sampleid", points.stem(spec.columns.id or "id")) for t in table.header
    )
    return is_named and are_points and not (has_ids and any(names)) and not _is_a_design(table)


def _is_marked_as_measured(table: Spectra, spec: Spec, has_ids: bool) -> bool:
    """Whether a table's element headers say that the amounts were measured, as in result files."""
    headers, template = dict(enumerate(dict.fromkeys(table.element_titles))), spec.columns.measured
    if template and mapped_set(template, headers):
        return (has_ids and not table.from_instrument) or template != "{element}"
    sets = (columns for n, title in headers.items() for columns in element_sets({n: title}, ()))
    return any(columns.is_measured for columns in sets)


def _is_a_design(table: Spectra) -> bool:
    """Whether a table looks like planned alloys and not analyses: round amounts that differ widely.

    Some element must vary between the rows by at least 5% of the largest total.
    """
    cells = [[cell or "0" for cell in point.cells.values()] for point in table.points]
    if not all(re.fullmatch(r"\d+([.,][05]0*)?|0[.,]\d[05]?", c) for row in cells for c in row):
        return False
    amounts = np.array([[float(cell.replace(",", ".")) for cell in row] for row in cells])
    return bool(np.ptp(amounts, axis=0).max() >= 0.05 * amounts.sum(axis=1).max())


def _points(tables: Sequence[Spectra], spec: Spec) -> list[AnalysedPoint]:
    """The analysed points of all tables that are in the commonest unit, at% or wt%.

    Points that are means of others are left out, unless there are no others.
    """
    analysed = []
    above = [points.header_block(table.above)[0][-1:] for table in tables]
    name = ""
    for table, names in zip(tables, above, strict=True):
        name = "".join(names) or name
        for point in table.points:
            is_in_a_block = len({*map(tuple, above)} - {()}) > 1
            analysed.append(replace(point, name=name) if is_in_a_block else point)
    counts = Counter(point.basis for point in analysed if not point.is_mean)
    counts = counts or Counter(point.basis for point in analysed)
    order = (WEIGHT, ATOMIC) if spec.space.by_weight else (ATOMIC, WEIGHT)
    basis = max(order, key=lambda unit: counts[unit]) if counts[WEIGHT] + counts[ATOMIC] else ""
    analysed = [point for point in analysed if point.basis == basis]
    return [point for point in analysed if not point.is_mean] or analysed


def _with_results(
    reading: Reading,
    file: RawFile,
    blocks: Blocks,
    file_points: list[AnalysedPoint],
    technique: str,
    id_title: str,
) -> Reading:
    """`reading` with a table of the points' compositions, or with remarks on why it has none."""
    spec = file.spec
    blank = replace(reading, names=[*reading.names, *dict.fromkeys(p.name for p in file_points)])
    if not file_points:
        return replace(blank, remarks=["It has counts or errors, and no amounts in at% or wt%."])
    if any(point.is_shifted for point in file_points):
        return replace(blank, remarks=[points.SHIFTED])
    stated = file_points[0].basis or (WEIGHT if technique in ("XRF", "spark") else "")
    usual = spec.columns.unit or ("" if spec.space.by_weight else ATOMIC)
    basis = stated or (usual and (WEIGHT if usual in (WEIGHT, "mass fraction") else ATOMIC))
    if not basis or (not stated and any(map(mentions_a_basis, reading.header))):
        return replace(blank, remarks=[f"Its amounts could be at% or wt%. {_SAY_WHICH}"])
    # X-rays show the carbon and oxygen of the surface, and hardly any boron or lithium.
    unseen = LIGHT_ELEMENTS if technique in _X_RAYS else set()
    listed_elements = {name for point in file_points for name in point.cells}
    elements = [e for e in spec.space.elements if e not in unseen]
    balance = spec.columns.balance or spec.space.base
    balance = balance if balance not in listed_elements and (stated or spec.columns.unit) else None
    elements = [e for e in elements if e in listed_elements or e == balance]
    analysed, causes = [], Counter[str]()
    for point in file_points:
        outcome = _checked_point(point, basis, elements, balance, blocks)
        if isinstance(outcome, str):
            causes[outcome] += 1
        else:
            analysed.append(outcome)
    remarks = [f"{counted(n, 'point')} left out, {cause}." for cause, n in causes.items()]
    by_name: dict[str, list[_CheckedPoint]] = defaultdict(list)
    for accepted in analysed:
        by_name[accepted.point.name].append(accepted)
    is_one_sample = file.is_named or len(by_name) == 1
    if not analysed or (is_one_sample and 2 * len(analysed) < len(file_points)):
        return replace(blank, remarks=[*remarks, "So no composition is recorded."])
    others = _mean([accepted.others for accepted in analysed])
    foreign = {name: x for name, x in others.items() if name not in LIGHT_ELEMENTS and x}
    if sum(foreign.values()) > _MOST_FOREIGN:
        cause = f"It has {sum(foreign.values()):.1f} wt% of {listed(foreign)}"
        return replace(blank, remarks=[f"{cause}, which the campaign's alloys do not have."])
    shown = {f"{name} ({basis})": _with_scatter(analysed, name) for name in elements}
    rows = [_row(accepted, id_title, basis) for accepted in analysed]
    if _would_be_a_library_without_places(analysed) and len(by_name) in (1, len(analysed)):
        mean = _mean([accepted.amounts for accepted in analysed])
        rows = [_row(_CheckedPoint(replace(file_points[0], place={}), mean, {}), id_title, basis)]
        scatter = ", ".join(f"{name} {_with_scatter(analysed, name)}" for name in elements)
        reading = replace(reading, names=blank.names)
        remarks.append(
            f"The composition changes smoothly over its {len(analysed)} points, which have no "
            f"positions. Only their mean is recorded: {scatter} {basis}."
        )
    method = [technique or KIND, basis if stated else f"taken to be {basis}"]
    if aside := [name for name, x in others.items() if x >= 0.05]:
        method.append(f"without {' '.join(aside)}")
    return replace(
        reading,
        table=points.result_table(file.name, rows),
        methods={"composition": ", ".join(method)},
        remarks=remarks,
        shown=shown if is_one_sample else {},
        doubt=partial(
            _doubt,
            _mean([accepted.amounts for accepted in analysed]),
            technique,
            basis,
            bool(stated),
        ),
    )


def _checked_point(
    point: AnalysedPoint, basis: str, elements: Sequence[str], balance: str | None, blocks: Blocks
) -> _CheckedPoint | str:
    """The point's amounts in percent, or a phrase that says why the point is left out.

    Elements outside `elements` are set aside. The rest is scaled to 100% if its total is 2% or more
    away from that.
    """
    amounts = {}
    for name, cell in point.cells.items():
        if cell.lower() in BALANCE_WORDS:
            balance = name
        elif NOT_DETECTED.fullmatch(cell):
            amounts[name] = 0.0
        elif (value := blocks.reader.value(re.sub(r"\*| ?(%|ppm)", "", cell))) is None:
            return "with a cell that is no clear number"
        else:
            is_ppm = name in point.in_ppm or "ppm" in cell
            amounts[name] = max(value, 0) / (1e4 if is_ppm else 1)
    total = sum(amounts.values())
    if (balance and 0 < total < _TOTAL[0]) or balance in point.cells:
        amounts[balance or ""] = max(100 - total, 0)
    elif abs(total - 1) < 0.03 and not point.basis:
        amounts = {name: 100 * x for name, x in amounts.items()}
    if not _TOTAL[0] <= sum(amounts.values()) <= _TOTAL[1]:
        return f"with a total outside {_TOTAL[0]:g} to {_TOTAL[1]:g}%"
    weights = {n: x * (MASS.get(n, 0) if basis == ATOMIC else 1) for n, x in amounts.items()}
    whole = sum(weights.values()) or 1
    others = {name: 100 * x / whole for name, x in weights.items() if name not in elements}
    light = {name for name in others if name in LIGHT_ELEMENTS}
    for names, most in ((light, _MOST_CONTAMINATION), (others.keys() - light, _AN_INCLUSION)):
        if sum(others[name] for name in names) > most:
            return f"with much {max(names, key=others.__getitem__)}"
    campaign_total = sum(amounts.get(name, 0) for name in elements)
    if not campaign_total:
        return "with none of the campaign's elements"
    scale = 1 if abs(campaign_total - 100) < MEASURED_SLACK - 1 else 100 / campaign_total
    kept = {name: round(amounts.get(name, 0) * scale, 6) for name in elements}
    return _CheckedPoint(point, kept, others)


def _row(analysed: _CheckedPoint, id_title: str, basis: str) -> dict[str, Cell]:
    """One point as a row of a result file, by header."""
    amounts = {f"measured_{name}_{basis}": x for name, x in analysed.amounts.items()}
    return {id_title: analysed.point.name, **analysed.point.place, **amounts}


def _mean(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The mean amount of each element over the rows. A missing element counts as 0."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: round(sum(row.get(name, 0) for row in rows) / len(rows), 6) for name in names}


def _with_scatter(analysed: Sequence[_CheckedPoint], element: str) -> str:
    """An element's mean and standard deviation over the points, like `9.02 ± 0.1`."""
    values = np.array([point.amounts[element] for point in analysed])
    scatter = f" ± {values.std(ddof=1):.2g}" if len(values) > 1 else ""
    return number(values.mean()) + scatter


def _would_be_a_library_without_places(analysed: Sequence[_CheckedPoint]) -> bool:
    """Whether some points lack coordinates, and their amounts would pass for a graded sample.

    A scan across dendrites is as smooth as a graded deposit, and only its length can tell them
    apart.
    """
    if all(checked.point.place for checked in analysed):
        return False
    return is_library([SpotAnalysis(checked.amounts) for checked in analysed])


def _doubt(
    mean: Mapping[str, float], technique: str, basis: str, is_stated: bool, target: Composition
) -> str:
    """Why the mean amounts must not be recorded for a sample with this target, or "" if they may.

    `is_stated` says whether the file gave the unit `basis`.
    """
    if missing := target.keys() - mean.keys():
        is_unseen = technique in _X_RAYS and missing <= LIGHT_ELEMENTS
        cause = "X-rays do not measure it well" if is_unseen else "the file has none"
        return f"No composition is recorded: the target has {listed(missing)}, and {cause}."
    compositions = {ATOMIC: normalised(mean), WEIGHT: from_weights(mean)}
    for name in () if technique else sorted(LIGHT_ELEMENTS & target.keys()):
        if compositions[basis].get(name, 0) > 2 * target[name] + 1:
            return (
                f"No composition is recorded: it has far more {name} than the target, as EDS would "
                'show. If it is a spark analysis, put "spark" in the name of the file.'
            )
    distances = {unit: largest_gap(alloy, target) for unit, alloy in compositions.items()}
    if not is_stated and distances[basis] > max(MEASURED_SLACK, 2 * min(distances.values())):
        other = min(distances, key=distances.__getitem__)
        return f"Its amounts have no unit, and fit the target as {other} only. {_SAY_WHICH}"
    return ""
