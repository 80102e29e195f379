"""EDS, XRF and spark analyses, whose points give a sample's measured composition."""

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
    Point,
    Spectra,
    mentions_a_basis,
    spectra_in,
)
from alloyloop.adapters.tables.amounts import BALANCE_WORDS, MEASURED_SLACK
from alloyloop.adapters.tables.element_columns import element_sets, mapped_set
from alloyloop.domain.alloys.composition import Composition, from_weights, largest_gap, normalised
from alloyloop.domain.alloys.elements import MASS
from alloyloop.domain.quantities.vocabulary import Kind, quantity_of
from alloyloop.domain.results.libraries import LIGHT_ELEMENTS, Analysis, is_library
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
_MOST_CONTAMINATION = 25.0
"""Of light elements that the alloy does not have. A point with more is an oxide or a pore."""
_MOST_FOREIGN, _AN_INCLUSION = 3.0, 10.0
"""Of other elements that the campaign does not have: in the mean, and at one point."""


@dataclass
class _Analysed:
    point: Point
    amounts: dict[str, float]
    """Of the campaign's elements, in percent."""
    others: dict[str, float]
    """Of the other elements, in percent by weight."""


def read(file: RawFile) -> Reading | None:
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
    found = _points(tables, file.spec)
    if found and all(point.name for point in found) and len({p.name for p in found}) > 1:
        reading = replace(reading, names=[], header=[] if len(names) > 1 else texts)
    return _with_results(reading, file, blocks, found, technique, tables[0].id_title)


def _tables(file: RawFile, blocks: Blocks) -> tuple[list[Spectra], points.Rows]:
    """Those with an element of the campaign, and the lines around them."""
    sheets = [spectra_in(rows, file.spec, blocks) for rows in blocks.sheets()]
    tables = [table for found, _ in sheets for table in _unwrapped(found)]
    ours = {*file.spec.space.elements}
    tables = [one for one in tables if any(ours & point.cells.keys() for point in one.points[:2])]
    return tables, [line for _, lines in sheets for line in lines]


def _unwrapped(tables: list[Spectra]) -> list[Spectra]:
    """A printed report continues its columns of elements in the next table."""
    whole: list[Spectra] = []
    for table in tables:
        before = whole[-1].points if whole else []
        pairs = list(zip(before, table.points, strict=False))
        is_alike = pairs and len(before) == len(table.points) and not table.is_by_element
        if is_alike and all(a.cells.keys().isdisjoint(b.cells) for a, b in pairs):
            for a, b in pairs:
                a.cells, a.in_ppm = a.cells | b.cells, a.in_ppm | b.in_ppm
        else:
            whole.append(table)
    return whole


def _technique(text: str) -> str:
    text = text.lower().replace("_", " ")
    return next((n for n, words in _TECHNIQUES.items() if re.search(rf"\b({words})\b", text)), "")


def _is_an_analysis(table: Spectra, file: RawFile, around: points.Rows) -> bool:
    """False for batch sheets, pools and earlier alloys, and for what the common rules read."""
    spec, ours = file.spec, points.campaign_stems(file.spec)
    for title in table.header:
        is_result = quantity_of(title).kind in (Kind.PROPERTY, Kind.TREATMENT)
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
    headers, template = dict(enumerate(dict.fromkeys(table.element_titles))), spec.columns.measured
    if template and mapped_set(template, headers):
        return (has_ids and not table.from_instrument) or template != "{element}"
    sets = (one for n, title in headers.items() for one in element_sets({n: title}, ()))
    return any(one.is_measured for one in sets)


def _is_a_design(table: Spectra) -> bool:
    """Whether its rows are clearly different alloys in round numbers, as no analyses are."""
    cells = [[cell or "0" for cell in point.cells.values()] for point in table.points]
    if not all(re.fullmatch(r"\d+([.,][05]0*)?|0[.,]\d[05]?", c) for row in cells for c in row):
        return False
    amounts = np.array([[float(cell.replace(",", ".")) for cell in row] for row in cells])
    return bool(np.ptp(amounts, axis=0).max() >= 0.05 * amounts.sum(axis=1).max())


def _points(tables: Sequence[Spectra], spec: Spec) -> list[Point]:
    """Each point once: in one unit, and without means where their single points are there too."""
    found = []
    above = [points.header_block(table.above)[0][-1:] for table in tables]
    name = ""
    for table, names in zip(tables, above, strict=True):
        name = "".join(names) or name
        for point in table.points:
            is_in_a_block = len({*map(tuple, above)} - {()}) > 1
            found.append(replace(point, name=name) if is_in_a_block else point)
    counts = Counter(point.basis for point in found if not point.is_mean)
    counts = counts or Counter(point.basis for point in found)
    order = (WEIGHT, ATOMIC) if spec.space.by_weight else (ATOMIC, WEIGHT)
    basis = max(order, key=lambda one: counts[one]) if counts[WEIGHT] + counts[ATOMIC] else ""
    found = [point for point in found if point.basis == basis]
    return [point for point in found if not point.is_mean] or found


def _with_results(
    reading: Reading, file: RawFile, blocks: Blocks, found: list[Point], technique: str, title: str
) -> Reading:
    spec = file.spec
    blank = replace(reading, names=[*reading.names, *dict.fromkeys(p.name for p in found)])
    if not found:
        return replace(blank, remarks=["It has counts or errors, and no amounts in at% or wt%."])
    if any(point.is_shifted for point in found):
        return replace(blank, remarks=[points.SHIFTED])
    stated = found[0].basis or (WEIGHT if technique in ("XRF", "spark") else "")
    usual = spec.columns.unit or ("" if spec.space.by_weight else ATOMIC)
    basis = stated or (usual and (WEIGHT if usual in (WEIGHT, "mass fraction") else ATOMIC))
    if not basis or (not stated and any(map(mentions_a_basis, reading.header))):
        return replace(blank, remarks=[f"Its amounts could be at% or wt%. {_SAY_WHICH}"])
    # X-rays show the carbon and oxygen of the surface, and hardly any boron or lithium.
    unseen = LIGHT_ELEMENTS if technique in _X_RAYS else set()
    listed_elements = {name for point in found for name in point.cells}
    elements = [e for e in spec.space.elements if e not in unseen]
    balance = spec.columns.balance or spec.space.base
    balance = balance if balance not in listed_elements and (stated or spec.columns.unit) else None
    elements = [e for e in elements if e in listed_elements or e == balance]
    analysed, causes = [], Counter[str]()
    for point in found:
        one = _analysed(point, basis, elements, balance, blocks)
        if isinstance(one, str):
            causes[one] += 1
        else:
            analysed.append(one)
    remarks = [f"{counted(n, 'point')} left out, {cause}." for cause, n in causes.items()]
    by_name: dict[str, list[_Analysed]] = defaultdict(list)
    for one in analysed:
        by_name[one.point.name].append(one)
    is_one_sample = file.is_named or len(by_name) == 1
    if not analysed or (is_one_sample and 2 * len(analysed) < len(found)):
        return replace(blank, remarks=[*remarks, "So no composition is recorded."])
    others = _mean([one.others for one in analysed])
    foreign = {name: x for name, x in others.items() if name not in LIGHT_ELEMENTS and x}
    if sum(foreign.values()) > _MOST_FOREIGN:
        cause = f"It has {sum(foreign.values()):.1f} wt% of {listed(foreign)}"
        return replace(blank, remarks=[f"{cause}, which the campaign's alloys do not have."])
    shown = {f"{name} ({basis})": _with_scatter(analysed, name) for name in elements}
    rows = [_row(one, title, basis) for one in analysed]
    if _would_be_a_library_without_places(analysed) and len(by_name) in (1, len(analysed)):
        mean = _mean([one.amounts for one in analysed])
        rows = [_row(_Analysed(replace(found[0], place={}), mean, {}), title, basis)]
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
            _doubt, _mean([one.amounts for one in analysed]), technique, basis, bool(stated)
        ),
    )


def _analysed(
    point: Point, basis: str, elements: Sequence[str], balance: str | None, blocks: Blocks
) -> _Analysed | str:
    """The point's amounts, or why it does not count."""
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
    own = sum(amounts.get(name, 0) for name in elements)
    if not own:
        return "with none of the campaign's elements"
    scale = 1 if abs(own - 100) < MEASURED_SLACK - 1 else 100 / own
    kept = {name: round(amounts.get(name, 0) * scale, 6) for name in elements}
    return _Analysed(point, kept, others)


def _row(one: _Analysed, id_title: str, basis: str) -> dict[str, Cell]:
    amounts = {f"measured_{name}_{basis}": x for name, x in one.amounts.items()}
    return {id_title: one.point.name, **one.point.place, **amounts}


def _mean(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: round(sum(row.get(name, 0) for row in rows) / len(rows), 6) for name in names}


def _with_scatter(analysed: Sequence[_Analysed], element: str) -> str:
    values = np.array([one.amounts[element] for one in analysed])
    scatter = f" ± {values.std(ddof=1):.2g}" if len(values) > 1 else ""
    return number(values.mean()) + scatter


def _would_be_a_library_without_places(analysed: Sequence[_Analysed]) -> bool:
    """A scan across dendrites is as smooth as a graded deposit, and only its length can tell."""
    if all(one.point.place for one in analysed):
        return False
    return is_library([Analysis(one.amounts) for one in analysed])


def _doubt(
    mean: Mapping[str, float], technique: str, basis: str, is_stated: bool, target: Composition
) -> str:
    """Why these amounts cannot be recorded for a sample with this target, if they cannot."""
    if missing := target.keys() - mean.keys():
        is_unseen = technique in _X_RAYS and missing <= LIGHT_ELEMENTS
        cause = "X-rays do not measure it well" if is_unseen else "the file has none"
        return f"No composition is recorded: the target has {listed(missing)}, and {cause}."
    gaps = {ATOMIC: normalised(mean), WEIGHT: from_weights(mean)}
    for name in () if technique else sorted(LIGHT_ELEMENTS & target.keys()):
        if gaps[basis].get(name, 0) > 2 * target[name] + 1:
            return (
                f"No composition is recorded: it has far more {name} than the target, as EDS would "
                'show. If it is a spark analysis, put "spark" in the name of the file.'
            )
    off = {unit: largest_gap(alloy, target) for unit, alloy in gaps.items()}
    if not is_stated and off[basis] > max(MEASURED_SLACK, 2 * min(off.values())):
        other = min(off, key=off.__getitem__)
        return f"Its amounts have no unit, and fit the target as {other} only. {_SAY_WHICH}"
    return ""
