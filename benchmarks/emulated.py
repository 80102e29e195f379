"""The measured tables as simulated labs on a grid, for campaigns that have no pool.

A lab is the mean of extra trees and a support-vector regression, fitted on a table's first scored
property, with noise of a tenth of that property's spread. The space has the table's usual ranges.
Regret is against the best that a long search of the simulated lab finds.
"""

import argparse
from functools import cache

import numpy as np
from campaigns import regret
from commands import header, row
from pools import BATCHES, MEASURED, measured
from sklearn.ensemble import ExtraTreesRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.grid import GridSpace
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.in_memory import run_in_memory

NOISE = 0.1


class EmulatedLab:
    def __init__(self, pool: str) -> None:
        table = measured()[pool]
        highs = np.round(100 * np.quantile(table.fractions, 0.95, axis=0), 2)
        lows = np.round(100 * np.quantile(table.fractions, 0.05, axis=0), 2)
        bounds = {
            e: [a, b] for e, a, b in zip(table.elements, lows, highs, strict=True) if b >= 0.1
        }
        base = table.elements[table.fractions.mean(axis=0).argmax()]
        limits = ", ".join(f"{e} = [{a}, {b}]" for e, (a, b) in bounds.items())
        self.text = (
            f'[space]\nelements = {list(bounds)}\nbalance = "{base}"\nbounds = {{ {limits} }}\n'
        )
        self.text += '[[objectives]]\nname = "y0"\ngoal = "maximize"\n'
        for name, levels in table.treatments.items():
            usual = np.unique(np.quantile(levels, np.linspace(0.05, 0.95, 9), method="nearest"))
            self.text += f'[[process]]\nname = "{name}"\nlevels = {usual.tolist()}\n'
        self.spec = parse_spec(f'name = "b"\n{self.text}')
        self.space = GridSpace(self.spec)
        used = [table.elements.index(element) for element in sorted(bounds)]
        inputs = np.column_stack([table.fractions[:, used], *table.treatments.values()])
        trees = ExtraTreesRegressor(30, min_samples_leaf=2, random_state=0)
        smooth = make_pipeline(StandardScaler(), SVR(C=3))
        values = table.values[:, 0]
        self._model = VotingRegressor([("trees", trees), ("smooth", smooth)])
        self._model.fit(inputs, (values - values.mean()) / values.std())
        self.worst, self.best = self._extremes()

    def truth(self, alloys: Candidates) -> np.ndarray:
        return self._model.predict(np.hstack([alloys.fractions, alloys.settings]))

    def poll(self, handle: str, samples: list) -> list[Outcome]:
        values = self.truth(Candidates.of(self.spec, [sample.candidate for sample in samples]))
        values += self.rng.normal(0, NOISE, len(values))
        return [Outcome(s.id, [{"y0": x}]) for s, x in zip(samples, values.tolist(), strict=True)]

    def _extremes(self) -> tuple[float, float]:
        """The worst of a wide sample, and the best that a long local search finds."""
        rng = np.random.default_rng(0)
        alloys = self.space.candidates(rng)
        worst = (values := self.truth(alloys)).min()
        for _ in range(15):
            leaders = alloys.take(np.argsort(-values)[:20])
            alloys = leaders.join(self.space.neighbours(leaders, rng)).distinct()
            values = self.truth(alloys)
        return worst, values.max()


lab_of = cache(EmulatedLab)


def play(job: tuple[str, int, str], settings: Settings = DEFAULTS) -> float:
    pool, seed, method = job
    lab = lab_of(pool)
    lab.rng = np.random.default_rng(seed)
    methods = f'[seeding]\nstrategy = "{method}"\n[optimizer]\npolicy = "{method}"'
    spec = parse_spec(f'name = "b"\nseed = {seed}\nmax_batches = {BATCHES}\n{lab.text}{methods}')
    best = [
        lab.truth(Candidates.of(spec, [sample.candidate for sample in samples])).max()
        for samples, _ in run_in_memory(Problem(spec, lab.space, settings=settings), lab, Ledger())
    ]
    return regret(((np.maximum.accumulate(best) - lab.worst) / (lab.best - lab.worst)).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    header("Regret on a grid", *(f"`{pool}`" for pool in MEASURED), "mean")
    for title, method in (("alloyloop", "auto"), ("random picks", "random")):
        runs = dict(in_parallel(play, [(pool, n, method) for pool in MEASURED for n in seeds]))
        regrets = np.reshape([runs[n] for n in sorted(runs)], (len(MEASURED), -1))
        row(title, *regrets.mean(axis=1), regrets.mean())


if __name__ == "__main__":
    main()
