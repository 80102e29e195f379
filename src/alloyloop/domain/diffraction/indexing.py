"""Which of FCC, BCC and HCP, alone or in pairs, explain the peaks of a pattern.

Only positions count, since texture and coarse grains can give a peak any intensity. A score is
roughly the log of the odds against a chance match.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.diffraction.lattices import atomic_volume, axial_ratios, edge, reflections
from alloyloop.domain.diffraction.peaks import Peak
from alloyloop.domain.diffraction.radiation import bragg_angle, inverse_square_spacing

SIZE_RANGE = 0.06
"""The largest relative distance of a lattice parameter from that of the composition."""
_SIZE_SD, _SHIFT_SD, _MOST_SHIFT = 0.025, 0.15, 0.45
"""The prior deviations of the relative size and of the shift, and the largest starting shift."""
_MATCH, _PARAMETER, _ABSENCE, _WITHIN = 5.0, 3.0, 0.8, 3.0
"""The score for a peak, the costs of a parameter and of an absent line, and a match's tolerance.

The tolerance is in standard deviations of the peak's position.
"""


@dataclass(frozen=True)
class FittedPhase:
    """A lattice with fitted parameters."""

    lattice: str
    cell: Floats
    """The parameters in Å⁻², as (1/a²,) or for HCP (1/a², 1/c²)."""

    @property
    def a(self) -> float:
        """The lattice parameter a, in Å."""
        return float(self.cell[0] ** -0.5)

    @property
    def c(self) -> float | None:
        """The lattice parameter c in Å, or None for a cubic lattice."""
        return float(self.cell[1] ** -0.5) if self.lattice == "HCP" else None


@dataclass(frozen=True)
class Indexing:
    """One or two fitted phases, with the line that each gives to each peak, and their score."""

    phases: Sequence[FittedPhase]
    shift: float
    """The specimen's height error: it moves each peak by this many degrees of 2θ, times cos θ."""
    lines: Sequence[dict[str, int]]
    """For each peak, by lattice, the number of the reflection that lies on it."""
    absent: int
    """The number of the phases' first lines that lie within the scan and have no peak."""
    score: float

    @property
    def label(self) -> str:
        """The lattices as a phase label, like `BCC+FCC`."""
        return "+".join(sorted(phase.lattice for phase in self.phases))


class Indexer:
    """Fits lattices to the peaks of one scan, which covers the `scanned` range of 2θ."""

    def __init__(
        self,
        peaks: Sequence[Peak],
        wavelength: float,
        scanned: tuple[float, float],
        composition: Composition,
    ) -> None:
        self._angles = np.array([peak.angle for peak in peaks])
        self._heights = np.array([peak.height for peak in peaks])
        self._widths = np.array([peak.width for peak in peaks])
        # Stacking faults and stress move each peak by a part of its width.
        self._sds = np.sqrt([0.02**2 + (0.1 * p.width) ** 2 + p.error**2 for p in peaks])
        self._cosines = np.cos(np.radians(self._angles / 2))
        self._wavelength, self._scanned = wavelength, scanned
        self._volume, self._ratios = atomic_volume(composition), axial_ratios(composition)

    def ranked(self) -> list[Indexing]:
        """The best indexing with each lattice and each pair of them, best first."""
        everything = np.arange(len(self._angles))
        shifts = np.linspace(-_MOST_SHIFT, _MOST_SHIFT, 13)
        singles = [
            indexing
            for lattice in SOLID_SOLUTIONS
            for phase, shift in self._starts(lattice, everything, shifts)
            if (indexing := self._refined([phase], shift))
        ]
        pairs = []
        for first in singles:
            left = np.flatnonzero([not lines for lines in first.lines])
            for lattice in (name for name in SOLID_SOLUTIONS if name != first.label):
                for phase, shift in self._starts(lattice, left, np.array([first.shift]))[:2]:
                    pairs.append(self._refined([*first.phases, phase], shift))
        best: dict[str, Indexing] = {}
        for indexing in sorted(
            [*singles, *filter(None, pairs)], key=lambda indexing: -indexing.score
        ):
            best.setdefault(indexing.label, indexing)
        return [*best.values()]

    def _starts(self, lattice: str, among: Ints, shifts: Floats) -> list[tuple[FittedPhase, float]]:
        """Up to four first guesses of (phase, shift) for a fit of this lattice, best first.

        Each puts a line on one of the five tallest of the peaks whose indices are `among`. `shifts`
        are the values of `Indexing.shift` to try.
        """
        terms = reflections(lattice).terms
        ratios = np.arange(*self._ratios, 0.004) if lattice == "HCP" else np.ones(1)
        edges = np.array([edge(lattice, self._volume, ratio) for ratio in ratios])
        expected = (np.c_[np.ones(len(ratios)), ratios**-2] / edges[:, None] ** 2)[
            :, : terms.shape[1]
        ]
        anchors = among[np.argsort(-self._heights[among])[:5]]
        true = self._angles[anchors] - shifts[:, None] * self._cosines[anchors]
        planes = inverse_square_spacing(true, self._wavelength)
        scales = planes[:, :, None, None] / (expected @ terms[:12].T)
        shift, _, ratio, _ = fits = np.nonzero(np.abs(scales**-0.5 - 1) < SIZE_RANGE)
        if not len(shift):
            return []
        cells = expected[ratio] * scales[fits][:, None]
        lines = self._line_angles(cells @ terms.T, shifts[shift, None])
        misfits = np.abs(lines[:, :, None] - self._angles[among]) / (self._sds[among] + 0.02)
        nearest = misfits.min(axis=1)
        scores = np.maximum(_MATCH - nearest**2 / 2, 0).sum(axis=1)
        scores -= (shifts[shift] / _SHIFT_SD) ** 2 / 2
        scores -= ((scales[fits] ** -0.5 - 1) / _SIZE_SD) ** 2 / 2
        matches = np.where(nearest < _WITHIN, misfits.argmin(axis=1), -1)
        distinct: dict[bytes, int] = {}
        for row in np.argsort(-scores)[:300]:
            distinct.setdefault(matches[row].tobytes(), row)
        return [
            (FittedPhase(lattice, cells[n]), shifts[shift[n]]) for n in [*distinct.values()][:4]
        ]

    def _line_angles(self, planes: Floats, shift: Floats | float) -> Floats:
        """The 2θ in degrees for these values of 1/d², plus the specimen's `shift` × cos θ."""
        angles = bragg_angle(planes, self._wavelength)
        return angles + shift * np.cos(np.radians(angles / 2))

    def _lines(self, phase: FittedPhase, shift: float) -> Floats:
        """The 2θ of each reflection of a phase, plus `shift` × cos θ: (reflections,)."""
        return self._line_angles(reflections(phase.lattice).terms @ phase.cell, shift)

    def _misfits(self, phases: Sequence[FittedPhase], shift: float) -> tuple[Floats, Floats]:
        """The index of each phase's line that is nearest to each peak, and its distance from it.

        The distance is in standard deviations of the peak's position. Both are (phases, peaks).
        """
        gaps = [np.abs(self._lines(phase, shift)[:, None] - self._angles) for phase in phases]
        nearest = np.array([gap.argmin(axis=0) for gap in gaps])
        return nearest, np.array([gap.min(axis=0) for gap in gaps]) / self._sds

    def _refined(self, phases: Sequence[FittedPhase], shift: float) -> Indexing | None:
        """The indexing after a least-squares fit of cells and shift, or None if implausible.

        The fit is linear, since 1/d² is linear in the cell.
        """
        planes = inverse_square_spacing(self._angles, self._wavelength)
        slopes = planes * np.radians(1) / np.tan(np.radians(self._angles / 2))
        for within in (1.5 * _WITHIN, _WITHIN, _WITHIN):
            nearest, misfits = self._misfits(phases, shift)
            blocks = [
                reflections(phase.lattice).terms[nearest[n]] * (misfits.argmin(0) == n)[:, None]
                for n, phase in enumerate(phases)
            ]
            weights = (misfits.min(axis=0) < within) / (slopes * self._sds)
            design = np.c_[*blocks, slopes * self._cosines] * weights[:, None]
            # A weak pull towards the last cell holds a parameter that no peak bears on.
            cells = np.concatenate([phase.cell for phase in phases])
            pulls = np.r_[20 / cells, 1 / _SHIFT_SD]
            targets = np.r_[planes * weights, pulls * np.r_[cells, 0]]
            *values, shift = np.linalg.lstsq(np.vstack([design, np.diag(pulls)]), targets)[0]
            if min(values) <= 0:
                return None
            parts = np.split(np.array(values), [len(phases[0].cell)])
            phases = [
                FittedPhase(phase.lattice, part) for phase, part in zip(phases, parts, strict=False)
            ]
        return self._scored(phases, float(shift))

    def _scored(self, phases: Sequence[FittedPhase], shift: float) -> Indexing | None:
        """The phases' lines matched to the peaks and scored; None if a or c/a is out of range."""
        nearest, misfits = self._misfits(phases, shift)
        lines: list[dict[str, int]] = [{} for _ in self._angles]
        score, absent = -((shift / _SHIFT_SD) ** 2) / 2, 0
        for n, phase in enumerate(phases):
            ratio = phase.c / phase.a if phase.c else sum(self._ratios) / 2
            size = phase.a / edge(phase.lattice, self._volume, ratio) - 1
            if abs(size) > SIZE_RANGE or not self._ratios[0] <= ratio <= self._ratios[1]:
                return None
            # A line explains one peak. A second peak beside it is another phase.
            taken: set[int] = set()
            for peak in np.argsort(misfits[n]):
                if misfits[n, peak] < _WITHIN and nearest[n, peak] not in taken:
                    taken.add(line := int(nearest[n, peak]))
                    lines[peak][phase.lattice] = line
            first = self._lines(phase, shift)[: 6 if phase.c else 4, None]
            is_hidden = (np.abs(first - self._angles) < self._widths / 2 + 2 * self._sds).any(1)
            in_scan = (self._scanned[0] < first[:, 0]) & (first[:, 0] < self._scanned[1])
            absent += len({*np.flatnonzero(in_scan & ~is_hidden).tolist()} - taken)
            score -= (size / _SIZE_SD) ** 2 / 2 + _PARAMETER * len(phase.cell)
        indexed = np.array([bool(peak_lines) for peak_lines in lines])
        score += (_MATCH - misfits.min(axis=0)[indexed] ** 2 / 2).sum() - _ABSENCE * absent
        return Indexing(phases, shift, lines, absent, float(score))
