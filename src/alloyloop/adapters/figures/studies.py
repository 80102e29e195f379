"""Figures for backtests and seed comparisons."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from alloyloop.adapters.figures.maps import CompositionMap
from alloyloop.adapters.figures.style import RED, Figure, Trace, band, line
from alloyloop.domain.alloys.composition import Unit, fractions_of
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.views.normalised_hypervolume import curves, dominance
from alloyloop.domain.views.study_fields import BacktestRun

_BATCH_AXIS = {"xaxis": {"dtick": 1}}
_MAX_PAIRS = 10


def backtest_figures(
    played: Sequence[BacktestRun], unit: Unit, chart: CompositionMap, space: Candidates
) -> list[Figure]:
    """A backtest's figures: hypervolume by batch, pairwise dominance, and a map of each seed.

    `played` has the same number of runs for each pair of a seeding strategy and a policy. `unit` is
    that of the amounts in their batches.
    """
    arms: dict[str, list[BacktestRun]] = {}
    for run in played:
        arms.setdefault(f"{run['strategy']} seed, {run['policy']} policy", []).append(run)
    table = curves([run["hypervolume"] for runs in arms.values() for run in runs])
    scores = dict(zip(arms, np.split(table, len(arms)), strict=True))
    batches, styles = np.arange(1, table.shape[1] + 1), {name: n for n, name in enumerate(arms)}

    def banded(name: str, values: np.ndarray, low: float) -> list[Trace]:
        ends = np.quantile(values, [low, 1 - low], axis=0)
        style = styles[name]
        return [
            band(batches, ends[0], ends[1], style),
            line(name, batches, values.mean(axis=0), style),
        ]

    traces = [trace for name in arms for trace in banded(name, scores[name], 0.1)]
    caption = "Lines are means; bands run from the 10th to the 90th percentile of the runs."
    axis = "share of the space's hypervolume"
    figures = [Figure("Hypervolume", traces, "batch", axis, caption, _BATCH_AXIS)]
    caption = (
        "How many of the other's runs each run is ahead of; bands are 25th to 75th percentile."
    )
    for a, b in list(combinations(arms, 2))[:_MAX_PAIRS]:
        traces = banded(a, dominance(scores[a], scores[b]), 0.25)
        traces += banded(b, dominance(scores[b], scores[a]), 0.25)
        figures.append(
            Figure("Pairwise dominance", traces, "batch", "share of runs", caption, _BATCH_AXIS)
        )
    for strategy, run in {run["strategy"]: run for run in played[::-1]}.items():
        amounts = np.array(
            [[alloy[name] for name in space.elements] for alloy in run["batches"][0]]
        )
        fractions = fractions_of(amounts, space.elements, unit)
        seed = Candidates(space.elements, (), fractions, np.zeros((len(fractions), 0)))
        figures.append(_seed_map(strategy, seed, chart, space))
    return figures


def seed_figures(
    values: Mapping[str, Mapping[str, list[float]]],
    examples: Mapping[str, Candidates],
    chart: CompositionMap,
    space: Candidates,
) -> list[Figure]:
    """The figures that compare seeding strategies: each metric's histogram and CDF, and maps.

    `values` has the score of each seed batch, by strategy and then by metric. `examples` has one
    seed batch of each strategy.
    """
    figures = []
    for metric in reversed(list(next(iter(values.values())))):
        name = metric.replace("_", " ")
        everything = np.concatenate([metrics[metric] for metrics in values.values()])
        edges = np.linspace(everything.min() - 1e-6, everything.max() + 1e-6, 31)
        histograms, cumulative = [], []
        for style, (strategy, metrics) in enumerate(values.items()):
            counts = np.histogram(metrics[metric], edges)[0]
            outline = (np.repeat(edges, 2), np.concatenate([[0], np.repeat(counts, 2), [0]]))
            histograms.append(line(strategy, *outline, style, markers=False))
            shares = np.linspace(0, 1, 101)
            cumulative.append(
                line(strategy, np.quantile(metrics[metric], shares), shares, style, False)
            )
        figures.append(Figure(f"{name.capitalize()}: histogram", histograms, name, "seeds"))
        figures.append(Figure(f"{name.capitalize()}: CDF", cumulative, name, "share of seeds"))
    return figures + [_seed_map(name, seed, chart, space) for name, seed in examples.items()]


def _seed_map(strategy: str, seed: Candidates, chart: CompositionMap, space: Candidates) -> Figure:
    """A composition map with one seed batch marked over the candidates."""
    marked = chart.points("seed", seed, color=RED, symbol="diamond", size=11)
    return chart.figure(f"One {strategy} seed", [chart.backdrop(space), marked])
