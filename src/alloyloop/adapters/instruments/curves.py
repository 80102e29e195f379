"""Tensile and compression curves, with the machine's own results if the file has them.

- A curve needs a column of force or stress, and one of strain or travel, each with its unit. A
  strain without a unit is read as a ratio, and only if its slope is then that of a metal.
- The cross-section, diameter, or width and thickness, and the gauge length come from the header
  block, or else from [tensile]. In compression, the gauge length is the height.
- A column headed `Strain` is taken to be an extensometer's, unless its title, its slope or a
  column of travel shows otherwise.
- A test is of compression if its loads are negative, or if the file's name, folder, test type or
  columns say so.
- A file of creep, fatigue, bending or shear, or of several tests, gives no value.
"""

import re
from dataclasses import replace
from math import pi

import numpy as np

from alloyloop.adapters.instruments.blocks import Block, HeaderEntry, blocks_of
from alloyloop.adapters.instruments.protocol import RawFile, Reading, Trace
from alloyloop.adapters.instruments.results import MachineReport, entries_of
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.numerics.stress_strain import (
    ELONGATIONS,
    METALLIC_MODULI,
    StressStrainResults,
    analyse,
    elastic_line,
)
from alloyloop.domain.quantities import mechanical
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.mechanical import Channel, channel_of
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of

_FEWEST_POINTS = 10
_LOADS = (Channel.STRESS, Channel.FORCE, Channel.TRUE_STRESS)
_SEVERAL = "the file holds several curves. Export one file for each"
_OF_STRAIN = ("Rp0.2", "E", *ELONGATIONS)
"""The symbols of the results that cannot be derived without the strain."""


def read(file: RawFile) -> Reading | None:
    """The results and the plot of a tensile or compression curve, or None if there is no curve."""
    if not any(map(_is_curve, blocks_of(file).tables)):
        return None
    blocks = blocks_of(file, whole=True)
    curves = [table for table in blocks.tables if _is_curve(table)]
    # A machine writes 0 for a result that it has not evaluated.
    entries = [
        entry
        for entry in entries_of(blocks)
        if not (mechanical.symbol_of(entry.key) and blocks.reader.value(entry.value) == 0)
    ]
    report = MachineReport(file, blocks, entries)
    labels = [*report.labels(), *curves[0].titles]
    if word := mechanical.other_test(*labels):
        return Reading("curve", remarks=[f'It gives no value, because it says "{word}".'])
    if {"h", "hr", "hours", "d", "days"} & {*curves[0].units}:
        return Reading("curve", remarks=["It gives no value, because it lasts hours, like creep."])
    report.is_compression = mechanical.says_compression(*labels)
    try:
        analysis = _Curve(report, curves).analysis()
    except Refusal as refusal:
        analysis = StressStrainResults()
        analysis.lacks(refusal.cause, "Rm", *_OF_STRAIN)
    kind = "compression curve" if report.is_compression else "tensile curve"
    reading = report.reading(kind, analysis)
    if not analysis.curve or len(analysis.curve[0]) < 2:
        return reading
    strain, stress = (values[np.isfinite(analysis.curve[0])] for values in analysis.curve)
    return replace(reading, trace=Trace(strain, stress, "Strain (%)", "Stress (MPa)"))


def _is_curve(table: Block) -> bool:
    """Whether a table is a test curve: 10 or more rows of force or stress, and strain or travel.

    It must have no column that a table of samples has: a result, an element or a specimen name.
    """
    channels = {channel[0] for channel in map(channel_of, table.titles, table.units) if channel}
    if len(table.lines) < _FEWEST_POINTS or not (channels & {*_LOADS} and channels - {*_LOADS}):
        return False
    for title, unit in zip(table.titles, table.units, strict=True):
        stem = parse_header(title).stem
        is_result = quantity_of(title, unit).kind == QuantityKind.PROPERTY or stem in SYMBOLS
        if not channel_of(title, unit) and (is_result or mechanical.names_specimen(stem)):
            return False
    return True


class _Curve:
    """The columns of one test's curve, converted to MPa, N, % and mm.

    Its methods raise a `Refusal` whose cause is a clause that says what the curve lacks.
    """

    def __init__(self, report: MachineReport, tables: list[Block]) -> None:
        self._report, table = report, tables[0]
        numbers = _joined(tables, report.file.text)
        self._columns: dict[Channel, Floats] = {}
        self._unitless: dict[Channel, tuple[str, str, Floats]] = {}
        for title, unit, values in zip(table.titles, table.units, numbers.T, strict=True):
            known = values[np.isfinite(values)]
            if not len(known):
                continue
            if mechanical.names_test_temperature(parse_header(title).stem, unit):
                median = f"{np.median(known):.0f}"
                report.entries = [*report.entries, HeaderEntry("Test temperature", median, unit)]
            if not (recognised := channel_of(title, unit)) or not np.ptp(known):
                continue
            channel, scale = recognised
            header = table.header[table.titles.index(title)]
            # One test may have `Strain 1` and `Strain 2`, but it has only one load.
            is_numbered = [_unnumbered(other) for other in table.header].count(
                _unnumbered(header)
            ) > 1
            if table.header.count(header) > 1 or (is_numbered and channel in _LOADS):
                raise Refusal(_SEVERAL)
            if scale:
                self._columns.setdefault(channel, values * scale)
            else:
                self._unitless.setdefault(channel, (title, unit, values))
        self._sizes: dict[str, float] = {}
        for key, value, unit in report.entries:
            size = mechanical.size_of(key, unit) if unit else None
            if size and (amount := report.blocks.reader.value(value) or 0) > 0:
                self._sizes.setdefault(size[0], amount * size[1])

    def analysis(self) -> StressStrainResults:
        """The strengths, modulus and elongations that the curve supports.

        Negative loads also mark the report as a compression test.
        """
        stress, is_true = self._stress()
        rows = np.flatnonzero(np.isfinite(stress))
        if len(rows) < max(_FEWEST_POINTS, 0.95 * np.ptp(rows)):
            raise Refusal("many of its loads are not numbers")
        if np.quantile(stress[rows], 0.02) + np.quantile(stress[rows], 0.98) < 0:
            stress, self._report.is_compression = -stress, True
        stress = stress[rows]
        columns = {name: _rising(values[rows], stress) for name, values in self._columns.items()}
        if Channel.DISPLACEMENT in columns:
            role = Channel.EXTENSION if Channel.TRAVEL in columns else Channel.TRAVEL
            columns.setdefault(role, columns[Channel.DISPLACEMENT])
        for name in {Channel.STRAIN, Channel.TRUE_STRAIN} & self._unitless.keys():
            # Were it in percent, a metal's slope here would be a hundred times too steep.
            _, unit, values = self._unitless[name]
            ratio = 100 * _rising(values[rows], stress)
            line = None if unit else elastic_line(stress, ratio)
            if line and METALLIC_MODULI[0] < line.modulus < METALLIC_MODULI[1]:
                columns.setdefault(name, ratio)
        travel = columns.get(Channel.TRAVEL, columns.get(Channel.NOMINAL_STRAIN))
        strain, by_crosshead = self._strain(columns, travel)
        sign = -1 if self._report.is_compression else 1
        if is_true:
            if strain is None or not np.isfinite(strain).all():
                raise Refusal("true stress cannot be converted without the strain")
            stress = stress / np.maximum(1 + sign * strain / 100, 0.01)
        analysis = analyse(stress, strain, travel, by_crosshead, self._report.is_compression)
        motion = strain if travel is None else travel
        if motion is not None and _starts_again(stress, motion):
            raise Refusal(_SEVERAL)
        if strain is None:
            analysis.reasons |= dict.fromkeys(_OF_STRAIN, self._why_no_strain())
        if by_crosshead and analysis.line:
            self._drop_modulus_near(analysis.line.modulus)
        return analysis

    def _stress(self) -> tuple[Floats, bool]:
        """The stress in MPa at each point, and whether it is true stress."""
        sizes, columns = self._sizes, self._columns
        if Channel.STRESS in columns:
            return columns[Channel.STRESS], False
        shapes = [sizes.get("width", 0) * sizes.get("thickness", 0)]
        shapes = [area for area in (*shapes, pi / 4 * sizes.get("diameter", 0) ** 2) if area]
        if len(shapes) > 1 and "area" not in sizes:
            raise Refusal("the file gives the sizes of both a round and a flat test piece")
        area = sizes.get("area") or (shapes[0] if shapes else None)
        area = area or self._report.file.spec.tensile.cross_section
        if Channel.FORCE in columns and area:
            return columns[Channel.FORCE] / area, False
        if Channel.TRUE_STRESS in columns:
            return columns[Channel.TRUE_STRESS], True
        if Channel.FORCE in columns:
            raise Refusal("the file gives no cross-section. Set cross_section under [tensile]")
        raise Refusal(self._why_no_unit(*_LOADS) or "its load does not change")

    def _strain(
        self, columns: dict[Channel, Floats], travel: Floats | None
    ) -> tuple[Floats | None, bool]:
        """The engineering strain in percent or None, and whether it comes from the crosshead."""
        gauge = self._sizes.get("gauge length") or self._report.file.spec.tensile.gauge_length
        extensometer = self._sizes.get("extensometer length") or gauge
        parallel = self._sizes.get("parallel length") or gauge
        sign = -1 if self._report.is_compression else 1
        if Channel.STRAIN in columns:
            strain = columns[Channel.STRAIN]
        elif Channel.TRUE_STRAIN in columns:
            logarithm = np.clip(sign * columns[Channel.TRUE_STRAIN] / 100, -9, 9)
            strain = 100 * sign * np.expm1(logarithm)
        elif Channel.EXTENSION in columns and extensometer:
            strain = 100 * columns[Channel.EXTENSION] / extensometer
        elif Channel.NOMINAL_STRAIN in columns:
            return columns[Channel.NOMINAL_STRAIN], True
        else:
            return (100 * travel / parallel if travel is not None and parallel else None), True
        return strain, travel is not None and _is_proportional(strain, travel)

    def _why_no_strain(self) -> str:
        """A clause that says why the curve gives no strain."""
        if self._columns.keys() - {*_LOADS}:
            return "the file gives no gauge length. Set gauge_length under [tensile]"
        return self._why_no_unit(*self._unitless.keys() - {*_LOADS}) or "its strain does not change"

    def _why_no_unit(self, *channels: Channel) -> str:
        """A clause for a message that names a column of these kinds without a unit; "" if none."""
        titles = (title for name, (title, _, _) in self._unitless.items() if name in channels)
        return next((f'"{t}" has no known unit. Add the unit to that header' for t in titles), "")

    def _drop_modulus_near(self, slope: float) -> None:
        """Removes a stated modulus within 30% of `slope`, the crosshead curve's slope in GPa.

        Such a modulus includes the stretch of the machine, and is not the metal's.
        """

        def is_slope(entry: HeaderEntry) -> bool:
            if mechanical.symbol_of(entry.key) != "E":
                return False
            scale = mechanical.result_scale("E", entry.unit)
            value = self._report.blocks.reader.value(entry.value) if scale else None
            return bool(scale and value and 0.7 < value * scale / slope < 1.3)

        self._report.entries = [entry for entry in self._report.entries if not is_slope(entry)]


def _joined(tables: list[Block], text: str) -> Floats:
    """The numbers of one test as (rows, columns), joined from tables that continue each other.

    Some machines repeat the header while the time goes on. Any other second table is refused.
    """
    numbers = tables[0].numbers
    times = [n for n, unit in enumerate(tables[0].units) if unit.lower() in ("s", "sec")]
    for table in tables[1:]:
        is_alike = times and table.header == tables[0].header
        if not (is_alike and table.numbers[0, times[0]] >= numbers[-1, times[0]]):
            raise Refusal(_SEVERAL)
        numbers = np.vstack([numbers, table.numbers])
    if text[-1:].isdigit():
        # The file may be cut off within a number, which would look like a fracture.
        before, last = (f"{value:.6f}".rstrip("0").rstrip(".") for value in numbers[-2:, -1])
        if last == "nan" or (before.startswith(last) and last != "0"):
            return numbers[:-1]
    return numbers


def _unnumbered(title: str) -> str:
    """The header without digits and separators, so that `Force 1` and `Force 2` are equal."""
    return re.sub(r"[\s_.#\d]", "", title)


def _starts_again(stress: Floats, motion: Floats) -> bool:
    """Whether `stress` and `motion` (strain or travel) fall back to their start and load again.

    The data then hold a second test.
    """
    moved = motion - motion[np.isfinite(motion).argmax()]
    reached, top = np.fmax.accumulate(moved), stress.max()
    is_back = (moved < 0.05 * reached) & (reached > 0.2 * reached[-1]) & (stress < 0.1 * top)
    is_back &= np.maximum.accumulate(stress) > 0.3 * top
    return bool(is_back.any() and stress[is_back.argmax() :].max() > 0.3 * top)


def _rising(values: Floats, stress: Floats) -> Floats:
    """Strain or travel `values`, negated if they fall while `stress` rises to 60% of its peak."""
    early = values[: int(np.argmax(stress > 0.6 * stress.max())) + 1]
    early = early[np.isfinite(early)]
    return -values if len(early) and np.median(early[-len(early) // 2 :]) < early[0] else values


def _is_proportional(strain: Floats, travel: Floats) -> bool:
    """Whether `strain` is linear in crosshead `travel`, to 0.1% of its range at every point."""
    known = np.isfinite(strain + travel)
    x, y = travel[known] - travel[known].mean(), strain[known] - strain[known].mean()
    return bool(x @ x) and bool(np.abs(y - x * (x @ y) / (x @ x)).max() < 1e-3 * np.ptp(y))
