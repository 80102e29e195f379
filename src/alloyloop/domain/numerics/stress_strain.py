"""The results of a tensile or compression test, from its curve.

Stress is in MPa and strain in percent. Both are engineering values, and rise under load. Results
are named by their symbols in ISO 6892-1.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal

OFFSET = 0.2
"""The plastic strain at which the proof strength is read, in percent."""
METALLIC_MODULI = (15.0, 700.0)
"""The lowest and highest elastic modulus of a metal in GPa, from lead to beyond osmium."""
ELONGATIONS = ("A", "At", "Ag", "Agt")
"""The symbols of the plastic and total elongation, at fracture and at the highest load."""
_BY_CROSSHEAD = ", with strain from the crosshead's travel"


class ElasticLine(NamedTuple):
    """The elastic part of a curve, as the line strain = origin + compliance × stress."""

    origin: float
    """The strain at zero stress, in percent."""
    compliance: float
    """The slope, in percent of strain per MPa."""
    error: float
    """The relative standard error of the slope."""
    low: float
    """The lowest stress of the fitted range, in MPa."""
    high: float
    """The highest stress of the fitted range, in MPa."""

    @property
    def modulus(self) -> float:
        """The elastic modulus in GPa."""
        return 0.1 / self.compliance

    def plastic(self, stress: Floats, strain: Floats) -> Floats:
        """The plastic strain at each point of a curve, in percent."""
        return strain - self.origin - self.compliance * stress


@dataclass
class StressStrainResults:
    """The results that one stress-strain curve gives, and why the others are missing."""

    values: dict[str, tuple[float, str]] = field(default_factory=dict)
    """The value of each result and the method that gave it, by its symbol."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each missing result is missing, as a clause, by its symbol."""
    line: ElasticLine | None = None
    """The elastic line, or None if none could be fitted."""
    curve: tuple[Floats, Floats] | None = None
    """The strain and the stress up to the fracture, without slack, for plots.

    Where the extensometer was removed, the crosshead's travel continues the strain. That part gives
    no result.
    """

    def lacks(self, reason: str, *symbols: str) -> None:
        """Records why the results with these symbols are missing. An earlier reason is kept."""
        self.reasons = dict.fromkeys(symbols, reason) | self.reasons

    def gives(self, symbol: str, value: float, method: str) -> None:
        """Records a result to four significant digits, unless `lacks` has marked it as missing."""
        if symbol not in self.reasons:
            self.values[symbol] = float(f"{value:.4g}"), method


def analyse(
    stress: Floats,
    strain: Floats | None,
    travel: Floats | None = None,
    by_crosshead: bool = False,
    is_compression: bool = False,
) -> StressStrainResults:
    """The strengths, modulus and elongations from a stress-strain curve, or why each is missing.

    The arrays are (points,). `strain` may hold NaN, and `travel` is the crosshead's, in any unit.
    `by_crosshead` says that the strain was computed from that travel. A curve that is not one test
    from a low load is refused.
    """
    stress = _without_spikes(stress)
    if _noise(stress) > 0.03 * stress.max() or stress.max() <= 0:
        raise Refusal("its load jumps about, and does not follow one curve")
    peak = int(stress.argmax())
    if stress[: peak + 1].min() < -0.2 * stress[peak]:
        raise Refusal("its load changes sign, as in a cyclic test")
    if stress[: peak + 1].min() > 0.5 * stress[peak]:
        raise Refusal("it does not start from a low load")
    end, is_broken = _end_of_test(stress, strain if travel is None else travel, is_compression)
    results, side, valid_count = StressStrainResults(), _smoothing_half_width(stress), 0
    stress = _smoothed(stress[: end + 1], side)
    if strain is None:
        results.lacks("the curve has no strain", "Rp0.2", "E", *ELONGATIONS)
    else:
        strain = _smoothed(_without_spikes(strain[: end + 1]), side)
        valid_count = _add_elastic(results, stress, strain, by_crosshead)
        results.curve = _plotted_curve(stress, strain, travel, valid_count, results.line)
    peak = _add_strength(results, stress, is_broken, is_compression)
    if results.line and strain is not None:
        if not is_broken:
            results.lacks("the curve ends before a fracture", "A", "At")
        if valid_count <= end:
            lost = f"the extensometer stopped following at {strain[valid_count - 1]:.2g}% strain"
            results.lacks(lost, "A", "At", *(("Ag", "Agt") if valid_count <= 1.05 * peak else ()))
        _add_elongations(
            results, results.line, stress[:valid_count], strain[:valid_count], peak, by_crosshead
        )
    return results


def elastic_line(stress: Floats, strain: Floats) -> ElasticLine | None:
    """The line through the steepest straight part of the first loading, or None if there is none.

    Slack at the start of the test is left out.
    """
    is_loading = np.isfinite(strain) & _is_advancing(strain)
    stress, strain = stress[is_loading], strain[is_loading]
    if len(stress) < 5:
        return None
    # An extensometer that has stopped would seem infinitely stiff.
    moving = int(np.argmax(strain >= strain[0] + 0.95 * (strain.max() - strain[0]))) + 1
    highest = stress.max()
    stress, strain = stress[:moving], strain[:moving]
    line = _steepest_line(stress, strain, 0.5 * highest) or _steepest_line(stress, strain, highest)
    for _ in range(2):
        if line:
            beyond = (line.plastic(stress, strain) > OFFSET) & (stress > line.high)
            proof = stress[: beyond.argmax() + 1].max() if beyond.any() else stress.max()
            line = _steepest_line(stress, strain, proof) or line
    # The strain may have been recorded only after yielding.
    return line if line and stress[0] < 0.7 * line.high else None


def _steepest_line(stress: Floats, strain: Floats, proof: float) -> ElasticLine | None:
    """The line fitted to the steepest range of stress, extended over ranges of similar slope.

    Each range spans 30% of `proof`, the proof strength. The result is None if there are too few
    points.
    """
    reached = np.maximum.accumulate(stress)

    def fit(low: float, high: float) -> ElasticLine | None:
        first, last = np.searchsorted(reached, (low, high))
        if last - first < 3:
            return None
        x, y = stress[first:last], strain[first:last]
        dx, dy = x - x.mean(), y - y.mean()
        if dx @ dy <= 0:
            return None
        slope = (dx @ dy) / (dx @ dx)
        error = np.sqrt(((dy - slope * dx) ** 2).sum() / (len(x) - 2) / (dx @ dx)) / slope
        return ElasticLine(y.mean() - slope * x.mean(), slope, error, low, high)

    lines = [fit(low * proof, (low + 0.3) * proof) for low in np.linspace(0.1, 0.6, 6)]
    if not (fitted := [line for line in lines if line]):
        return fit(0, 0.9 * proof)
    best = min(fitted, key=lambda line: line.compliance * (1 + 3 * line.error))
    alike = [x for x in fitted if x.compliance < best.compliance * (1.01 + 4 * best.error)]
    return fit(alike[0].low, alike[-1].high)


def _add_elastic(
    results: StressStrainResults, stress: Floats, strain: Floats, by_crosshead: bool
) -> int:
    """Adds the modulus and proof strength to `results`, and returns `_valid_strain_count`.

    If no elastic line fits, it returns the number of points before the first missing strain.
    """
    results.line = line = elastic_line(stress, strain)
    if not line or line.error > 0.05 or line.modulus > METALLIC_MODULI[1]:
        results.line = None
        results.lacks("no elastic line of a metal can be fitted", "Rp0.2", "E", *ELONGATIONS)
        return int(np.isfinite(strain).cumprod().sum())
    if by_crosshead:
        results.lacks(
            "the crosshead's travel includes the stretch of the machine", "E", "At", "Agt"
        )
    elif line.modulus < METALLIC_MODULI[0]:
        slope = f"a slope of {line.modulus:.2g} GPa is too low for an extensometer on a metal"
        results.lacks(slope, "E", "At", "Agt")
    elif line.error > 0.02:
        results.lacks("the elastic part scatters too much", "E")
    fitted = f"fitted from {line.low:.0f} to {line.high:.0f} MPa"
    results.gives("E", line.modulus, f"slope of the curve, {fitted}")
    valid_count = _valid_strain_count(stress, strain, line)
    kept = np.flatnonzero(np.isfinite(strain[:valid_count]) & _is_advancing(strain[:valid_count]))
    plastic, load = line.plastic(stress, strain)[kept], stress[kept]
    beyond = (plastic >= OFFSET) & (np.maximum.accumulate(load) >= line.high)
    if not (after := int(beyond.argmax())):
        results.lacks("the strain ends before 0.2% of it is plastic", "Rp0.2")
    elif np.ptp(pair := load[after - 1 : after + 1]) > 0.05 * load[after]:
        results.lacks("the curve has too few points where it yields", "Rp0.2")
    else:
        method = f"0.2% offset from the elastic line, {fitted}"
        proof = float(np.interp(OFFSET, plastic[after - 1 : after + 1], pair))
        results.gives("Rp0.2", proof, method + (_BY_CROSSHEAD if by_crosshead else ""))
    return valid_count


def _valid_strain_count(stress: Floats, strain: Floats, line: ElasticLine) -> int:
    """How many points there are before the strain goes blank, jumps, falls back or stands still."""
    known = np.flatnonzero(np.isfinite(strain))
    stress, strain = stress[known], strain[known]
    plastic, steps = line.plastic(stress, strain), np.diff(strain, prepend=strain[0])
    start = int(np.argmax(stress >= line.high))
    plastic[:start] = np.minimum(plastic[:start], 0)
    falls_back = plastic < np.maximum.accumulate(plastic) - 0.3
    falls_back[:start] = False
    jumps = (steps > 1) & (steps > 10 * np.maximum(np.roll(steps, 1), np.roll(steps, -1)))
    count = int((falls_back | jumps).argmax()) or len(strain)
    for reading in (strain, plastic) if plastic[:count].max() > OFFSET else ():
        still = int(np.argmax(reading >= reading[:count].max() - 0.01 - 6 * _noise(strain)))
        if count - still > 5 and np.ptp(stress[still:count]) > 0.05 * stress.max():
            count = still + 1
    return int(known[count - 1]) + 1


def _add_strength(
    results: StressStrainResults, stress: Floats, is_broken: bool, is_compression: bool
) -> int:
    """Adds the tensile strength Rm to the results, and returns the index of its point."""
    peak, method = int(stress.argmax()), "highest load over the original cross-section"
    plastic = np.zeros(len(stress))
    if results.line and results.curve:
        strain, load = results.curve
        known = np.nan_to_num(strain - results.line.compliance * load)
        plastic = np.maximum.accumulate(np.pad(known, (0, len(stress) - len(known))))
    is_early = plastic[peak] < 2
    if is_early and (later := int(np.argmax(plastic > 2))):
        second = later + int(stress[later:].argmax())
        advancing = np.diff(plastic[peak : second + 1]) > 0
        if stress[second] > 1.02 * stress[peak + 1 : second + 1][advancing].min(initial=np.inf):
            peak, is_early, method = second, False, f"{method}, after the yield drop"
    # A fall soon after yielding may be a yield drop, and one without strain is relaxation.
    fall = 1 - stress[(peak + 3 * len(stress)) // 4 :].max() / stress[peak]
    has_necked = not is_early and fall > 0.01 and plastic[-1] - plastic[peak] > 0.5
    if is_compression:
        results.lacks("a compression test has no uniform elongation", "Ag", "Agt")
        if not is_broken:
            results.lacks("the test piece did not break", "Rm")
    elif not (is_broken or has_necked or stress[-1] < 0.8 * stress[peak]):
        results.lacks("the curve ends before the load has passed its maximum", "Rm", "Ag", "Agt")
    results.gives("Rm", stress[peak], method)
    return peak


def _add_elongations(
    results: StressStrainResults,
    line: ElasticLine,
    stress: Floats,
    strain: Floats,
    peak: int,
    by_crosshead: bool,
) -> None:
    """Adds to `results` the plastic and total elongation at the last point and at index `peak`."""
    points = {("A", "At", "fracture"): (stress[-1], strain[-1])}
    if peak < len(stress):
        # On a flat maximum, the standard takes the middle.
        flat = strain[(stress >= 0.999 * stress[peak]) & (stress <= stress[peak])]
        flat = flat[np.abs(flat - strain[peak]) <= 0.25 * abs(strain[peak])]
        if len(flat):
            points["Ag", "Agt", "the highest load"] = stress[peak], (flat.min() + flat.max()) / 2
    source = _BY_CROSSHEAD if by_crosshead else ""
    for (plastic, total, moment), (load, stretch) in points.items():
        permanent = max(stretch - line.origin - line.compliance * load, 0)
        results.gives(plastic, round(permanent, 2), f"plastic strain at {moment}{source}")
        results.gives(total, round(stretch - line.origin, 2), f"total strain at {moment}")


def _end_of_test(stress: Floats, motion: Floats | None, is_compression: bool) -> tuple[int, bool]:
    """The index of the last point of the test, and whether the test piece broke there.

    `motion` is the strain or the crosshead's travel, which tells an unloading from a fracture.
    """
    peak, top = int(stress.argmax()), stress.max()
    drops = -np.diff(stress)
    highest_later = np.maximum.accumulate(stress[::-1])[::-1][1:]
    final = np.where(highest_later < stress[:-1] - drops / 2, drops, 0)
    final[:peak] = 0
    end = int(final.argmax())
    is_last = end > len(stress) - 5 and stress[-1] < stress[end] - 0.2 * top
    if final[end] > max(0.02 * top, 6 * _noise(stress)) and (stress[-1] < top / 2 or is_last):
        while end > peak and drops[end - 1] > max(0.01 * top, drops[end] / 5):
            end -= 1
    elif stress[-1] < 0.1 * top:
        end = int(np.flatnonzero(stress >= 0.1 * top)[-1])
    else:
        end = len(stress) - 1
    is_broken = end < len(stress) - 1
    if motion is not None and np.isfinite(motion[peak:]).all():
        # A test piece that is unloaded goes back as its load falls.
        turn = peak + int(motion[peak : end + 1].argmax())
        falling = motion[turn:][(stress[turn:] < 0.9 * stress[turn]) & (stress[turn:] > 0.1 * top)]
        if len(falling) >= 3 and (falling < motion[turn]).all() and falling[-1] < falling[0]:
            return turn, False
        if is_compression and motion[min(end + 1, len(stress) - 1)] < motion[turn]:
            return turn, False
    return end, is_broken


def _plotted_curve(
    stress: Floats,
    strain: Floats,
    travel: Floats | None,
    valid_count: int,
    line: ElasticLine | None,
) -> tuple[Floats, Floats]:
    """The strain and the stress to plot, with the strain continued by the crosshead's travel."""
    strain = strain[:valid_count] - (line.origin if line else 0)
    if line and travel is not None and valid_count < len(stress):
        middle = int(np.argmax(strain > strain[-1] / 2))
        if (moved := travel[valid_count - 1] - travel[middle]) > 0:
            further = travel[valid_count : len(stress)] - travel[valid_count - 1]
            strain = np.append(strain, strain[-1] + further * (strain[-1] - strain[middle]) / moved)
    return strain, stress[: len(strain)]


def _is_advancing(strain: Floats) -> Bools:
    """Whether each point is at the highest strain so far, within noise, and so is not unloaded."""
    return np.asarray(strain >= np.fmax.accumulate(strain) - 6 * _noise(strain))


def _noise(values: Floats) -> float:
    """The standard deviation of white noise, from the median of the second differences."""
    bends = np.abs(np.diff(values[np.isfinite(values)], 2))
    return 0.605 * float(np.median(bends)) if len(bends) else 0.0


def _without_spikes(values: Floats) -> Floats:
    """The readings, with each single spike replaced by the mean of its two neighbours."""
    if len(values) < 100:
        return values  # Among so few points, the peak itself stands alone.
    between = (values[:-2] + values[2:]) / 2
    off = np.abs(values[1:-1] - between)
    is_spike = (off > 10 * np.abs(values[2:] - values[:-2])) & (off > 10 * _noise(values))
    is_spike &= off > 0.02 * np.abs(between)
    return np.concatenate([values[:1], np.where(is_spike, between, values[1:-1]), values[-1:]])


def _smoothing_half_width(stress: Floats) -> int:
    """How many points on each side are averaged to smooth the curve: 0 if it has little noise."""
    return min(len(stress) // 300, 5) if _noise(stress) > 5e-4 * stress.max() else 0


def _smoothed(values: Floats, side: int) -> Floats:
    """The moving average over `side` points on each side. The ends keep their values."""
    if not side or len(values) <= 2 * side:
        return values
    means = np.convolve(values, np.full(2 * side + 1, 1 / (2 * side + 1)), "valid")
    return np.concatenate([values[:side], means, values[-side:]])
