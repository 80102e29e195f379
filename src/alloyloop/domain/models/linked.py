"""The model of a property as a line in other properties, plus a model of the residuals.

This is the autoregressive model of Kennedy and O'Hagan (2000). For a sample, the line takes its own
measured values. For any other alloy, it takes their predictions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.auxiliary import AuxiliaryProperty
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.known_links import known_link, usual_size
from alloyloop.domain.models.posterior import MeltIds
from alloyloop.domain.models.results import MeasuredValues
from alloyloop.domain.models.surrogate import Surrogate
from alloyloop.domain.numerics.line import SlopeEstimate, fitted_line
from alloyloop.domain.numerics.mixture import Joint
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.properties import Property

# These were chosen by judgement, and benchmarks/funnel.py measures them together.
_MAX_LINKS = 3
_FEWEST_FOR_UNKNOWN = 4
"""The fewest pairs of values that can show a link that metallurgy does not know."""
_FEWEST_COMPARED = 10
"""The number of values from which a linked model must also predict left-out ones no worse."""
_ERROR_ONCE_CONTRADICTED = 0.9
"""The probability that a suspect value is an error, once a test has contradicted one."""
_OFF_THE_LINE = 3.0
"""The distance from the line, in units of its scatter, beyond which a pair loses weight."""
_LEAST_SPREAD = 0.05
"""The least variation that a property is assumed to have, as a share of its size."""


@dataclass(frozen=True)
class Link:
    """A fitted line from an auxiliary property to the latent value of the predicted one."""

    auxiliary: AuxiliaryProperty
    line: SlopeEstimate
    centre: float
    """The auxiliary property's mean among the samples that the line was fitted on."""


class Linked:
    """A `Posterior` of a property: lines in up to three others, plus a model of the residuals."""

    def __init__(self, links: Sequence[Link], residual_model: Surrogate, base: Warp) -> None:
        """Combines regressions on other properties with the model of their residuals.

        Both predict the property as transformed by `base`.
        """
        self.links, self._residual_model, self.warp = links, residual_model, base
        # A melt's offset in an auxiliary property carries over to this property.
        inherited = sum(
            link.auxiliary.model.melt_noise
            * float(link.line.slope * link.auxiliary.model.warp.scale) ** 2
            for link in links
        )
        self.noise = residual_model.noise * residual_model.warp.scale**2 + inherited
        self.melt_noise = residual_model.melt_noise * residual_model.warp.scale**2 + inherited
        self.size = residual_model.size + sum(link.auxiliary.model.size for link in links)

    @classmethod
    def of(
        cls,
        measured: Property,
        readings: MeasuredValues,
        plain: Surrogate,
        auxiliaries: Sequence[AuxiliaryProperty],
        fit: Callable[[MeasuredValues, Warp], Surrogate],
        screened: bool,
    ) -> Self | None:
        """A property's model as lines in other measured properties, plus a model of the residuals.

        It is None if no line is credible, or if `plain` has the smaller leave-one-out error.
        `plain` is its model without links, and `fit` fits a model to the lines' residuals.
        `screened` says that samples are screened by the auxiliary properties before this one is
        tested, so that a link is presumed.
        """
        has_value = np.isfinite(readings.means)
        base = _base_warp(measured, readings.means, plain.warp, auxiliaries)
        latent = base.latent(readings.means)
        residuals = latent.copy()
        links: list[Link] = []
        # A known link is reason enough for the screening, so no other is presumed beside it.
        if any(known_link(measured, auxiliary.property) for auxiliary in auxiliaries):
            screened = False
        credible_from = auxiliaries[0].settings.credible_link[0]
        while len(links) < _MAX_LINKS:
            used = [link.auxiliary.property for link in links]
            options = [
                _link(measured, auxiliary, residuals, base, not links, screened)
                for auxiliary in auxiliaries
                if auxiliary.property not in used
            ]
            credible = [link for link in options if link and link.line.probability > credible_from]
            if not credible:
                break
            best = min(credible, key=lambda link: link.line.scatter)
            links.append(best)
            residuals -= best.line.slope * (best.auxiliary.sample_values[0] - best.centre)
        if not links:
            return None
        middle = float(np.median(residuals[has_value])) if has_value.any() else 0.0
        scatter = links[-1].line.scatter
        off = np.maximum((residuals - middle) ** 2 - (_OFF_THE_LINE * scatter) ** 2, 0)
        variances = np.nan_to_num(readings.variances / base.slope(latent) ** 2 + off + scatter**2)
        reach = readings.reach / base.scale
        residual_model = fit(
            replace(readings, means=residuals, variances=variances, reach=reach),
            Warp(middle, 1.2 * scatter),
        )
        rows, expected = residual_model.left_out
        if len(rows) >= _FEWEST_COMPARED:
            linked = base.value(latent[rows] - residuals[rows] + expected.median())
            plain_errors = plain.left_out.forecast.median() - readings.means[plain.left_out.rows]
            if np.mean((linked - readings.means[rows]) ** 2) > np.mean(plain_errors**2):
                return None
        return cls(links, residual_model, base)

    def median(self, alloys: Candidates) -> Floats:
        """The predicted median of each alloy, in the property's unit: (alloys,)."""
        parts = (
            link.line.slope * (link.auxiliary.model.median(alloys) - link.centre)
            for link in self.links
        )
        return self.warp.value(self._residual_model.median(alloys) + sum(parts))

    def forecast(
        self, alloys: Candidates, measured: bool = False, melts: MeltIds | None = None
    ) -> Forecast:
        """The forecast of each alloy's true value or, with `measured`, of a lab's result."""
        forecasts = [link.auxiliary.model.forecast(alloys, measured, melts) for link in self.links]
        moments = [(forecast.median(), forecast.variance()) for forecast in forecasts]
        return self._forecast(self._residual_model.forecast(alloys, measured, melts), moments)

    def forecast_of_samples(self, rows: Ints, measured: bool = False) -> Forecast:
        """The forecast for the training samples at these indices, using their other properties."""
        moments = [(values[rows], variances[rows]) for values, variances in self._sample_values]
        return self._forecast(self._residual_model.forecast_of_samples(rows, measured), moments)

    def joint(self, alloys: Candidates, melts: MeltIds | None = None) -> Joint:
        """The joint distribution of the alloys' true latent values."""
        models = [link.auxiliary.model for link in self.links]
        return self._joint(
            self._residual_model.joint(alloys, melts),
            [in_units(model.joint(alloys, melts), model.warp) for model in models],
        )

    def joint_of_samples(self, rows: Ints) -> Joint:
        """The joint latent distribution of the training samples at these indices.

        It uses each sample's own values of the linked properties.
        """
        parts = [
            _independent(values[rows], variances[rows]) for values, variances in self._sample_values
        ]
        return self._joint(self._residual_model.joint_of_samples(rows), parts)

    @property
    def _sample_values(self) -> list[tuple[Floats, Floats]]:
        """For each linked property, every sample's value and its variance: both (samples,)."""
        return [link.auxiliary.sample_values for link in self.links]

    def _forecast(
        self, residuals: Forecast, auxiliaries: Sequence[tuple[Floats, Floats]]
    ) -> Forecast:
        """The property's forecast, from that of the residuals and the linked properties' moments.

        `auxiliaries` has the (mean, variance) of each link's property.
        """
        parts = [_independent(*moments) for moments in auxiliaries]
        mean, variance, *_ = self._sum(
            _independent(residuals.median(), residuals.variance()), parts
        )
        return Forecast(mean, np.sqrt(variance), self.warp)

    def _joint(self, residuals: Joint, auxiliaries: Sequence[Joint]) -> Joint:
        """The property's joint latent distribution, from those of the residuals and `auxiliaries`.

        `residuals` is in the residual model's latent values, and `auxiliaries` are in their own
        units.
        """
        return self._sum(in_units(residuals, self._residual_model.warp), auxiliaries)

    def _sum(self, residuals: Joint, auxiliaries: Sequence[Joint]) -> Joint:
        """The distribution of residuals + Σ slope (auxiliary - centre), with uncertain slopes."""
        pairs = list(zip(self.links, auxiliaries, strict=True))
        terms = [(link.line, auxiliary, auxiliary.mean - link.centre) for link, auxiliary in pairs]

        def covariances(rows: Ints) -> Floats:
            """These rows of the sum's covariance matrix: (rows,) -> (rows, alloys)."""
            return residuals.covariances(rows) + sum(
                line.slope**2 * auxiliary.covariances(rows)
                + line.deviation**2 * np.outer(gaps[rows], gaps)
                for line, auxiliary, gaps in terms
            )

        return Joint(
            residuals.mean + sum(line.slope * gaps for line, _, gaps in terms),
            residuals.variance
            + sum(
                line.slope**2 * auxiliary.variance + (line.deviation * gaps) ** 2
                for line, auxiliary, gaps in terms
            ),
            covariances,
        )


def _base_warp(
    measured: Property, means: Floats, plain: Warp, auxiliaries: Sequence[AuxiliaryProperty]
) -> Warp:
    """The transform of a property's values in which it is regressed on the `auxiliaries`.

    It is linear if a known link applies. Otherwise it is linear too, unless the property's own
    warp, `plain`, more than halves the share of the variance that a line leaves unexplained.
    """
    values = means[np.isfinite(means)]
    for auxiliary in auxiliaries:
        level = float(np.nanmean(auxiliary.readings.means))
        if level > 0 and (values > 0).all() and known_link(measured, auxiliary.property):
            size = values.mean() if len(values) else usual_size(measured, auxiliary.property, level)
            if len(values) >= _FEWEST_COMPARED:
                return Warp(size, values.std() or _LEAST_SPREAD * size)
            return Warp(size, size * max(auxiliary.sample_values[0].std() / level, _LEAST_SPREAD))
    if not plain.skew:
        return plain
    warped = _unexplained_share(auxiliaries, plain.latent(means))
    if warped < _unexplained_share(auxiliaries, means) / 2:
        return plain
    return Warp(values.mean(), values.std())


def _unexplained_share(auxiliaries: Sequence[AuxiliaryProperty], values: Floats) -> float:
    """The least share of the values' variance, 1 - r², that a line in one auxiliary leaves."""
    shares = [1.0]
    for auxiliary in auxiliaries:
        paired = np.isfinite(values) & np.isfinite(auxiliary.readings.means)
        x, y = auxiliary.sample_values[0][paired], values[paired]
        if len(x) > 2 and x.std() > 0 and y.std() > 0:
            shares.append(1 - np.corrcoef(x, y)[0, 1] ** 2)
    return min(shares)


def _link(
    measured: Property,
    auxiliary: AuxiliaryProperty,
    residuals: Floats,
    base: Warp,
    first: bool,
    screened: bool,
    judged: bool = False,
) -> Link | None:
    """The regression line of `residuals` on an auxiliary property, or None if none is supported.

    Prior knowledge of the link is used only for the `first` line, since an earlier line changes the
    slope. With `screened`, a link is presumed while pairs are few. `judged` says that tests have
    already decided whether the auxiliary's outliers are errors.
    """
    paired = np.isfinite(residuals) & np.isfinite(auxiliary.readings.means)
    all_values, _ = auxiliary.sample_values
    x, y, melts = all_values[paired], residuals[paired], auxiliary.readings.melt_numbers(paired)
    centre = float(x.mean() if len(x) else np.nanmean(auxiliary.readings.means))
    known = known_link(measured, auxiliary.property) if first and not base.skew else None
    lines = []
    if known and centre > 0 and base.origin > 0:
        unit = base.origin / centre / base.scale
        scatter = known.deviation / abs(known.exponent)
        prior = SlopeEstimate(
            known.exponent * unit, known.deviation * unit, scatter, known.probability
        )
        lines.append(fitted_line(x, y, prior, melts))
    if len(x) >= _FEWEST_FOR_UNKNOWN and x.std() > 0 and y.std() > 0:
        free = fitted_line(
            x,
            y,
            SlopeEstimate(
                0, 0.8 * y.std() / x.std(), 0.6 * y.std(), auxiliary.settings.unknown_link
            ),
            melts,
        )
        # To replace a known link, it must also halve the scatter.
        is_proven = free.probability > auxiliary.settings.credible_link[1]
        if is_proven and (not lines or free.scatter < lines[0].scatter / 2):
            lines = [free]
    if not lines and screened and len(x) < _FEWEST_COMPARED and all_values.std() > 0:
        lines = [_averaged_line(x, y, auxiliary)]
    if not lines:
        return None
    line, suspect = lines[0], auxiliary.is_suspect[paired]
    if not judged and suspect.any() and not suspect.all():
        # The tests of suspect values tell whether to believe the other suspect ones. So far, x
        # has each of them halfway between the value as given and its prediction.
        level = np.median((y - line.slope * x)[~suspect])
        given = auxiliary.readings.means[paired]
        miss_if_true, miss_if_error = (
            np.abs(y - level - line.slope * values)[suspect].sum()
            for values in (given, 2 * x - given)
        )
        probability = _ERROR_ONCE_CONTRADICTED if miss_if_true > miss_if_error else 0.0
        auxiliary = replace(auxiliary, error_probability=probability)
        return _link(measured, auxiliary, residuals, base, first, screened, judged=True)
    if not judged and auxiliary.is_suspect.any() and len(x) >= _FEWEST_FOR_UNKNOWN:
        # A lab whose pairs all lie close to the line seldom makes a gross error.
        factor = min(_unexplained_share([auxiliary], residuals) / auxiliary.settings.clean_link, 1)
        auxiliary = replace(auxiliary, error_probability=factor * auxiliary.error_probability)
    return Link(auxiliary, line, centre)


def _averaged_line(x: Floats, y: Floats, auxiliary: AuxiliaryProperty) -> SlopeEstimate:
    """The slope of `y` in `x`, averaged with a slope of 0 by their posterior probabilities.

    A lab screens a property because it expects a link, so the search tries both ends of that
    property until the first tests show the sign.
    """
    size = y.std() if len(y) > 1 and y.std() > 0 else 1.0
    spread = x.std() if len(x) > 1 and x.std() > 0 else auxiliary.sample_values[0].std()
    slope, deviation, scatter, chance = fitted_line(
        x, y, SlopeEstimate(0, size / spread, size / 3, auxiliary.settings.screening_link)
    )
    return SlopeEstimate(
        chance * slope, np.sqrt(chance * (deviation**2 + (1 - chance) * slope**2)), scatter, 1
    )


def in_units(latent: Joint, warp: Warp) -> Joint:
    """A joint distribution of latent values, converted to the property's unit by `warp`.

    The means become medians, and the covariances are correct to first order.
    """
    slope = warp.slope(latent.mean)
    return Joint(
        warp.value(latent.mean),
        latent.variance * slope**2,
        lambda rows: latent.covariances(rows) * np.outer(slope[rows], slope),
    )


def _independent(mean: Floats, variance: Floats) -> Joint:
    """The joint distribution of independent values with these means and variances."""
    return Joint(mean, variance, lambda rows: variance * (np.arange(len(mean)) == rows[:, None]))
