"""The peaks of a pattern, from a fit of pseudo-Voigt doublets on a spline background.

Peaks are added wherever a matched filter finds one in what the fit has not yet explained.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.ndimage import median_filter, percentile_filter, uniform_filter1d
from scipy.optimize import least_squares
from scipy.signal import fftconvolve

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.diffraction.radiation import Radiation, bragg_angle, inverse_square_spacing

SIGNIFICANT = 5.0
"""The number of standard errors by which a peak must stand above the noise."""
MAX_PEAKS = 40
HALO_WIDTH = 5.0
"""The width in degrees from which a maximum is a halo, from a glass or from the holder."""
_FAINTEST = 0.003
"""The least height of a peak, as a share of the tallest."""
_SHAPE_ERROR, _FOOT = 0.2, 0.05
"""The allowed errors of a fitted shape: shares of its intensity, and of its height at its foot."""
_FINEST_STEP, _MOST_POINTS, _KNOT_SPACING, _ROUNDS = 0.014, 4000, 15.0, 7
_SHAPE = np.array([[0.5, 0.0, 1.0], [1.0, 0.6, 2.0], [0.5, 0.0, 0.55], [0.0, -0.4, 0.4]])
"""The start, lowest and highest value of each shape parameter that all peaks share: (4, 3).

The rows are the Lorentzian's share, its relative width, the ratio of Kα2 to Kα1, and the asymmetry.
"""


@dataclass(frozen=True)
class Peak:
    """One fitted peak or halo. Its angles are 2θ in degrees."""

    angle: float
    """The position of the Kα1 line."""
    error: float
    """The standard error of the angle."""
    width: float
    """The full width at half maximum."""
    height: float
    """The height of the Kα1 line above the background, in the unit of the intensities."""
    significance: float
    """The height divided by its standard error."""


def find_peaks(angles: Floats, intensities: Floats, radiation: Radiation) -> list[Peak]:
    """The peaks and halos of a scan, by rising angle. A scan of under 50 points has none.

    `angles` are rising values of 2θ in degrees, and `intensities` have any unit. Both are
    (points,).
    """
    if len(angles) < 50 or not np.ptp(intensities):
        return []
    fit = _ProfileFit(angles, intensities, radiation)
    for _ in range(_ROUNDS):
        before = len(fit.peaks)
        if not len(new := fit.candidates()[: MAX_PEAKS - before]):
            break
        fit.refine(np.vstack([fit.peaks, new]))
        while not (real := fit.are_real()).all():
            fit.refine(fit.peaks[real])
        if len(fit.peaks) <= before:
            fit.rejected += new.tolist()
    scores = fit.significance()
    peaks = [
        Peak(angle, width / score, width, height * fit.unit, score)
        for (angle, width, height), score in zip(fit.peaks.tolist(), scores.tolist(), strict=True)
        if fit.x[0] < angle < fit.x[-1]
    ]
    return sorted(peaks, key=lambda peak: peak.angle)


def _noise(y: Floats) -> Floats:
    """The standard deviation of each intensity: that of counting, or any larger local scatter."""
    level = uniform_filter1d(y - min(y.min(), 0), 5)
    level = np.maximum(level, max(np.median(level), 1e-4 * level.max()) / 2)
    # Points three apart, since detectors and smoothing tie neighbours together.
    scatter = np.pad(np.abs(y[6:] - 2 * y[3:-3] + y[:-6]), 3, mode="reflect") / 6**0.5 / 0.6745
    counting = np.median(scatter / np.sqrt(level)) * np.sqrt(level)
    local = median_filter(scatter, min(301, len(y)))
    return np.maximum(np.maximum(counting, 0.9 * local), 2e-4 * np.ptp(y))


class _ProfileFit:
    """The state of a fit of peaks and background to one scan, binned and scaled to a range of 1."""

    def __init__(self, angles: Floats, intensities: Floats, radiation: Radiation) -> None:
        step = float(np.median(np.diff(angles)))
        size = max(1, -(-len(angles) // _MOST_POINTS), min(int(_FINEST_STEP / step), 4))
        x, y = (v[: len(v) // size * size].reshape(-1, size).mean(1) for v in (angles, intensities))
        self.unit = float(np.ptp(intensities))
        self.x, self.y, self.step, self.radiation = x, y / self.unit, step * size, radiation
        self.noise = _noise(self.y)
        knots = np.linspace(x[0], x[-1], 2 + int(np.ptp(x) / _KNOT_SPACING))
        self.basis = BSpline.design_matrix(x, np.pad(knots, 3, mode="edge"), 3).toarray()
        floor = percentile_filter(self.y, 25, min(len(x), int(8 / self.step) + 1))
        self.background = np.linalg.lstsq(self.basis, floor)[0]
        self.shape = _SHAPE[:, 0]
        self.peaks: Floats = np.empty((0, 3))
        """The angle, width and height of each peak: (peaks, 3)."""
        self.rejected: list[list[float]] = []
        """Candidates that the fit did not keep."""

    def profiles(self, peaks: Floats, shape: Floats) -> Floats:
        """The profile of each Kα doublet, with a Kα1 line of unit height: (points, peaks)."""
        (angles, widths, _), (lorentzian, tails, ratio, asymmetry) = peaks.T, shape

        def line(centres: Floats) -> Floats:
            offsets = 2 * (self.x[:, None] - centres) / widths
            squares = (offsets + asymmetry * np.abs(offsets)) ** 2
            gaussian = np.exp2(-np.minimum(squares, 60))
            return lorentzian / (1 + squares / tails**2) + (1 - lorentzian) * gaussian

        if not self.radiation.alpha2:
            return line(angles)
        planes = inverse_square_spacing(angles, self.radiation.alpha1)
        return line(angles) + ratio * line(bragg_angle(planes, self.radiation.alpha2))

    def shape_errors(self) -> Floats:
        """The intensity by which each peak's fitted profile may be wrong: (points, peaks)."""
        angles, widths, heights = self.peaks.T
        is_flank = np.abs(self.x[:, None] - angles) < 1.6 * widths
        errors = np.maximum(_SHAPE_ERROR * self.profiles(self.peaks, self.shape), _FOOT * is_flank)
        return errors * np.where(widths < HALO_WIDTH, heights, 0)

    def candidates(self) -> Floats:
        """The angle, width and height of possible new peaks, clearest first: (peaks, 3).

        They are the maxima of Mexican-hat filters of several widths on the residual.
        """
        explained = self.profiles(self.peaks, self.shape) @ self.peaks[:, 2]
        residual = self.y - self.basis @ self.background - explained
        least = np.maximum(self.shape_errors().sum(axis=1), _FAINTEST)
        maxima = []
        for width in np.geomspace(max(2.5 * self.step, 0.06), 8, 12):
            reach = min(int(2.5 * width / self.step) + 2, len(self.x) - 1)
            offsets = np.arange(-reach, reach + 1) * self.step / width
            hat = (bell := np.exp2(-4 * offsets**2)) - bell.mean()
            response, variance = (
                fftconvolve(np.pad(values, reach, mode="reflect"), kernel, "valid")
                for values, kernel in ((residual, hat), (self.noise**2, hat**2))
            )
            score, height = response / np.sqrt(variance), response / (hat @ hat)
            if width < 1:  # Smoothing hides noise from point to point, but not from this filter.
                score /= max(1, np.median(np.abs(score)) / 0.6745)
            is_top = (score > np.roll(score, 1)) & (score >= np.roll(score, -1))
            tops = np.flatnonzero(is_top & (score > SIGNIFICANT - 0.5) & (height > least))
            # Narrow ones come first, or a group of peaks would be taken for one wide peak.
            maxima += [(score[n] / width**0.5, self.x[n], width, height[n]) for n in tops]
        chosen: list[tuple[float, float, float]] = []
        for _, angle, width, height in sorted(maxima, reverse=True)[:1000]:
            if any(abs(angle - at) < wide and width < 4 * wide for at, wide, _ in self.rejected):
                continue
            # A neighbour may be this peak's Kα2 line or its flank, so it waits for the next round.
            doublet = 0.4 * np.tan(np.radians(angle / 2))
            if all(abs(angle - at) > doublet + max(width, wide) for at, wide, _ in chosen):
                chosen.append((angle, width, height))
        return np.array(chosen).reshape(-1, 3)

    def refine(self, peaks: Floats) -> None:
        """Fits these peaks, their common shape and the background by weighted least squares."""
        count, end = peaks.size, peaks.size + len(_SHAPE)
        # Without the second term, the shape of the tallest peak would decide everything.
        weights = 1 / np.hypot(self.noise, 0.02 * (self.y - self.basis @ self.background))
        prior = np.eye(len(_SHAPE), end + len(self.background), count) / 0.1

        def split(values: Floats) -> tuple[Floats, Floats, Floats]:
            return values[:count].reshape(-1, 3), values[count:end], values[end:]

        def residuals(values: Floats) -> Floats:
            peaks, shape, background = split(values)
            model = self.profiles(peaks, shape) @ peaks[:, 2] + self.basis @ background
            return np.r_[(model - self.y) * weights, (shape - _SHAPE[:, 0]) / 0.1]

        def jacobian(values: Floats) -> Floats:
            peaks, shape, _ = split(values)
            base, scale = self.profiles(peaks, shape), peaks[:, 2] * 1e6
            by_angle_and_width = [
                (self.profiles(peaks + n, shape) - base) * scale for n in 1e-6 * np.eye(2, 3)
            ]
            common = [(self.profiles(peaks, shape + n) - base) @ scale for n in 1e-6 * np.eye(4)]
            by_peak = np.stack([*by_angle_and_width, base], axis=2).reshape(len(base), count)
            return np.vstack([np.c_[by_peak, *common, self.basis] * weights[:, None], prior])

        free = np.full(len(self.background), np.inf)
        low = [(angle - width, max(1.2 * self.step, 0.03), 0) for angle, width, _ in peaks]
        high = [(angle + width, 15 + 2 * self.step, np.inf) for angle, width, _ in peaks]
        bounds = (
            np.r_[np.ravel(low), _SHAPE[:, 1], -free],
            np.r_[np.ravel(high), _SHAPE[:, 2], free],
        )
        start = np.clip(np.r_[peaks.ravel(), self.shape, self.background], *bounds)
        best = least_squares(
            residuals, start, jacobian, bounds, "trf", ftol=3e-3, x_scale="jac", max_nfev=20
        )
        self.peaks, self.shape, self.background = split(best.x)

    def significance(self) -> Floats:
        """Each peak's height in standard errors, with the other heights and the background free."""
        design = np.c_[self.profiles(self.peaks, self.shape), self.basis] / self.noise[:, None]
        covariance = np.linalg.inv(design.T @ design + 1e-6 * np.eye(design.shape[1]))
        return self.peaks[:, 2] / np.sqrt(np.abs(np.diag(covariance)[: len(self.peaks)]))

    def are_real(self) -> Bools:
        """Whether each peak stands out from the noise, and is resolved from taller ones."""
        angles, widths, heights = self.peaks.T
        nearest = np.abs(self.x[:, None] - angles).argmin(axis=0)
        is_taller = (heights > heights[:, None]) & (widths < HALO_WIDTH)
        errors = (self.shape_errors()[nearest] * is_taller).sum(axis=1)
        least = np.maximum(errors, _FAINTEST * heights.max(initial=0))
        is_near = np.abs(angles - angles[:, None]) < 0.6 * np.maximum(widths, widths[:, None])
        is_resolved = ~(is_near & is_taller).any(axis=1) | (widths >= HALO_WIDTH)
        return (self.significance() >= SIGNIFICANT) & (heights > least) & is_resolved
