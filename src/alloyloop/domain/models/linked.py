"""A property as a line in other properties, plus a model of what that line leaves.

This is the autoregressive model of Kennedy and O'Hagan (2000). For a sample, the line takes its
own measured values; for any other alloy, their predictions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.guide import Guide
from alloyloop.domain.models.known_links import known_link, usual_size
from alloyloop.domain.models.posterior import MeltIds
from alloyloop.domain.models.results import MeasuredValues
from alloyloop.domain.models.surrogate import Surrogate
from alloyloop.domain.numerics.line import Line, fitted_line
from alloyloop.domain.numerics.mixture import Joint
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.properties import Property

# These were chosen by judgement, and benchmarks/funnel.py measures them together.
_MAX_LINKS = 3
_FEWEST_FOR_UNKNOWN = 4
_FEWEST_COMPARED = 10
"""From this many values on, a linked model must also predict left-out ones no worse."""
_DISPROVED = 0.9
"""The wariness of wild-looking values, once tests have belied some."""
_OFF_THE_LINE = 3.0
"""A pair that is this many scatters off the line gets little weight."""
_LEAST_SPREAD = 0.05
"""A property is taken to vary by at least this share of its size."""


@dataclass(frozen=True)
class Link:
    guide: Guide
    line: Line
    centre: float
    """The guide's mean among the samples that the line was fitted on."""


class Linked:
    """A `Posterior` whose latent value is that of `base`."""

    def __init__(self, links: Sequence[Link], rest: Surrogate, base: Warp) -> None:
        self.links, self._rest, self.warp = links, rest, base
        # A melt's offset in a guide is one in this property too.
        passed_on = sum(
            link.guide.model.melt_noise * float(link.line.slope * link.guide.model.warp.scale) ** 2
            for link in links
        )
        self.noise = rest.noise * rest.warp.scale**2 + passed_on
        self.melt_noise = rest.melt_noise * rest.warp.scale**2 + passed_on
        self.size = rest.size + sum(link.guide.model.size for link in links)

    @classmethod
    def of(
        cls,
        one: Property,
        readings: MeasuredValues,
        plain: Surrogate,
        guides: Sequence[Guide],
        fit: Callable[[MeasuredValues, Warp], Surrogate],
        screened: bool,
    ) -> Self | None:
        """None unless a link is credible, or the guides are the screening for this property's test.

        `fit` models what the lines leave.
        """
        has = np.isfinite(readings.means)
        base = _base_warp(one, readings.means, plain.warp, guides)
        latent = base.latent(readings.means)
        rest = latent.copy()
        links: list[Link] = []
        # A known link is reason enough for the screening, so no other is presumed beside it.
        screened = screened and not any(known_link(one, guide.property) for guide in guides)
        credible_from = guides[0].settings.credible_link[0]
        while len(links) < _MAX_LINKS:
            free = [g for g in guides if all(g.property != link.guide.property for link in links)]
            found = [_link(one, guide, rest, base, not links, screened) for guide in free]
            credible = [link for link in found if link and link.line.probability > credible_from]
            if not credible:
                break
            links.append(link := min(credible, key=lambda link: link.line.scatter))
            rest -= link.line.slope * (link.guide.own[0] - link.centre)
        if not links:
            return None
        middle, scatter = float(np.median(rest[has])) if has.any() else 0.0, links[-1].line.scatter
        off = np.maximum((rest - middle) ** 2 - (_OFF_THE_LINE * scatter) ** 2, 0)
        variances = np.nan_to_num(readings.variances / base.slope(latent) ** 2 + off + scatter**2)
        reach = readings.reach / base.scale
        left = fit(
            replace(readings, means=rest, variances=variances, reach=reach),
            Warp(middle, 1.2 * scatter),
        )
        rows, expected = left.left_out
        if len(rows) >= _FEWEST_COMPARED:
            linked = base.value(latent[rows] - rest[rows] + expected.median())
            alone = plain.left_out.forecast.median() - readings.means[plain.left_out.rows]
            if np.mean((linked - readings.means[rows]) ** 2) > np.mean(alone**2):
                return None
        return cls(links, left, base)

    def median(self, alloys: Candidates) -> Floats:
        parts = (k.line.slope * (k.guide.model.median(alloys) - k.centre) for k in self.links)
        return self.warp.value(self._rest.median(alloys) + sum(parts))

    def forecast(
        self, alloys: Candidates, measured: bool = False, melts: MeltIds | None = None
    ) -> Forecast:
        guides = [link.guide.model.forecast(alloys, measured, melts) for link in self.links]
        moments = [(one.median(), one.variance()) for one in guides]
        return self._forecast(self._rest.forecast(alloys, measured, melts), moments)

    def forecast_of_samples(self, rows: Ints, measured: bool = False) -> Forecast:
        moments = [(values[rows], variances[rows]) for values, variances in self._own]
        return self._forecast(self._rest.forecast_of_samples(rows, measured), moments)

    def joint(self, alloys: Candidates, melts: MeltIds | None = None) -> Joint:
        guides = [link.guide.model for link in self.links]
        return self._joint(
            self._rest.joint(alloys, melts),
            [in_units(g.joint(alloys, melts), g.warp) for g in guides],
        )

    def joint_of_samples(self, rows: Ints) -> Joint:
        parts = [_independent(values[rows], variances[rows]) for values, variances in self._own]
        return self._joint(self._rest.joint_of_samples(rows), parts)

    @property
    def _own(self) -> list[tuple[Floats, Floats]]:
        return [link.guide.own for link in self.links]

    def _forecast(self, rest: Forecast, guides: Sequence[tuple[Floats, Floats]]) -> Forecast:
        parts = [_independent(*moments) for moments in guides]
        mean, variance, *_ = self._sum(_independent(rest.median(), rest.variance()), parts)
        return Forecast(mean, np.sqrt(variance), self.warp)

    def _joint(self, rest: Joint, guides: Sequence[Joint]) -> Joint:
        return self._sum(in_units(rest, self._rest.warp), guides)

    def _sum(self, rest: Joint, guides: Sequence[Joint]) -> Joint:
        """rest + Σ slope (guide - centre), in which the slopes are uncertain too."""
        pairs = list(zip(self.links, guides, strict=True))
        terms = [(link.line, guide, guide.mean - link.centre) for link, guide in pairs]

        def covariances(rows: Ints) -> Floats:
            return rest.covariances(rows) + sum(
                line.slope**2 * guide.covariances(rows)
                + line.deviation**2 * np.outer(gaps[rows], gaps)
                for line, guide, gaps in terms
            )

        return Joint(
            rest.mean + sum(line.slope * gaps for line, _, gaps in terms),
            rest.variance
            + sum(k.slope**2 * g.variance + (k.deviation * gaps) ** 2 for k, g, gaps in terms),
            covariances,
        )


def _base_warp(one: Property, means: Floats, plain: Warp, guides: Sequence[Guide]) -> Warp:
    """The property's own unit, unless its own warp makes a link much straighter."""
    values = means[np.isfinite(means)]
    for guide in guides:
        level = float(np.nanmean(guide.readings.means))
        if level > 0 and (values > 0).all() and known_link(one, guide.property):
            size = values.mean() if len(values) else usual_size(one, guide.property, level)
            if len(values) >= _FEWEST_COMPARED:
                return Warp(size, values.std() or _LEAST_SPREAD * size)
            return Warp(size, size * max(guide.own[0].std() / level, _LEAST_SPREAD))
    if not plain.skew or _scatter(guides, plain.latent(means)) < _scatter(guides, means) / 2:
        return plain
    return Warp(values.mean(), values.std())


def _scatter(guides: Sequence[Guide], values: Floats) -> float:
    """The least share of the values' variance that a line in one of the guides leaves."""
    shares = [1.0]
    for guide in guides:
        paired = np.isfinite(values) & np.isfinite(guide.readings.means)
        x, y = guide.own[0][paired], values[paired]
        if len(x) > 2 and x.std() > 0 and y.std() > 0:
            shares.append(1 - np.corrcoef(x, y)[0, 1] ** 2)
    return min(shares)


def _link(
    one: Property,
    guide: Guide,
    rest: Floats,
    base: Warp,
    first: bool,
    screened: bool,
    judged: bool = False,
) -> Link | None:
    """What is known of a pair holds only as long as no other line has taken a share."""
    paired = np.isfinite(rest) & np.isfinite(guide.readings.means)
    x, y, melts = guide.own[0][paired], rest[paired], guide.readings.melt_numbers(paired)
    centre = float(x.mean() if len(x) else np.nanmean(guide.readings.means))
    known = known_link(one, guide.property) if first and not base.skew else None
    lines = []
    if known and centre > 0 and base.origin > 0:
        unit = base.origin / centre / base.scale
        doubt = known.deviation / abs(known.exponent)
        prior = Line(known.exponent * unit, known.deviation * unit, doubt, known.probability)
        lines.append(fitted_line(x, y, prior, melts))
    if len(x) >= _FEWEST_FOR_UNKNOWN and x.std() > 0 and y.std() > 0:
        free = fitted_line(
            x,
            y,
            Line(0, 0.8 * y.std() / x.std(), 0.6 * y.std(), guide.settings.unknown_link),
            melts,
        )
        # To replace a known link, it must also halve the scatter.
        is_proven = free.probability > guide.settings.credible_link[1]
        if is_proven and (not lines or free.scatter < lines[0].scatter / 2):
            lines = [free]
    if not lines and screened and len(x) < _FEWEST_COMPARED and guide.own[0].std() > 0:
        lines = [_hedged_line(x, y, guide)]
    if not lines:
        return None
    line, doubted = lines[0], guide.doubted[paired]
    if not judged and doubted.any() and not doubted.all():
        # The tests of wild-looking values tell whether to believe their like. So far each counts
        # halfway between the value as given and its prediction.
        level = np.median((y - line.slope * x)[~doubted])
        given = guide.readings.means[paired]
        raw, wary = (
            np.abs(y - level - line.slope * one)[doubted].sum() for one in (given, 2 * x - given)
        )
        guide = replace(guide, wariness=_DISPROVED * (raw > wary))
        return _link(one, guide, rest, base, first, screened, judged=True)
    if not judged and guide.doubted.any() and len(x) >= _FEWEST_FOR_UNKNOWN:
        # A lab whose pairs all lie close to the line seldom makes a gross error.
        rough = min(_scatter([guide], rest) / guide.settings.clean_link, 1)
        guide = replace(guide, wariness=rough * guide.wariness)
    return Link(guide, line, centre)


def _hedged_line(x: Floats, y: Floats, guide: Guide) -> Line:
    """The average of a line and none. A lab screens a property because it expects a link, so the
    search tries both ends of that property until the first tests show the sign."""
    size = y.std() if len(y) > 1 and y.std() > 0 else 1.0
    spread = x.std() if len(x) > 1 and x.std() > 0 else guide.own[0].std()
    slope, deviation, scatter, chance = fitted_line(
        x, y, Line(0, size / spread, size / 3, guide.settings.screening_link)
    )
    return Line(
        chance * slope, np.sqrt(chance * (deviation**2 + (1 - chance) * slope**2)), scatter, 1
    )


def in_units(latent: Joint, warp: Warp) -> Joint:
    """Medians, and covariances to first order."""
    slope = warp.slope(latent.mean)
    return Joint(
        warp.value(latent.mean),
        latent.variance * slope**2,
        lambda rows: latent.covariances(rows) * np.outer(slope[rows], slope),
    )


def _independent(mean: Floats, variance: Floats) -> Joint:
    return Joint(mean, variance, lambda rows: variance * (np.arange(len(mean)) == rows[:, None]))
