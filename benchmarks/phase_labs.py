"""Simulated labs whose best alloys lie on a phase boundary that the literature does not know."""

from dataclasses import dataclass

import numpy as np

from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.spec_file import parse_spec, read_named_files
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.simulation import true_values
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.candidates import Candidates
from alloyloop.flows.studies.in_memory import run_in_memory

FAMILIES = {"FCC": ("Ni", "Al Co Cr Cu Fe Mn V Ti Mo"), "BCC": ("Nb", "Al Ti V Zr Hf Mo Ta W Cr")}
KINDS = ("a plane", "two solubility limits", "a curve", "the literature's, shifted", "cracks")
UNRULY = ("electron count and misfit", "islands")
"""The fields of these are not convex."""
FIRST_REPORTED = 1000
"""Defaults were chosen on the labs with lower numbers."""


@dataclass
class KnownLab:
    problem: Problem
    values: np.ndarray
    good: np.ndarray
    wanted: str
    cracks: bool = False
    noise: float = 0.0

    def rows(self, samples) -> list[int]:
        place = {key: n for n, key in enumerate(self.problem.space.candidates(None).keys.tolist())}
        keys = Candidates.of(self.problem.spec, [sample.candidate for sample in samples]).keys
        return [place[key] for key in keys.tolist()]

    def poll(self, handle, samples):
        for sample, n in zip(samples, self.rows(samples), strict=True):
            results = {
                "hardness": self.values[n] * np.random.default_rng(n).lognormal(0, self.noise),
                "phase": self.wanted if self.good[n] else "multi-phase",
            }
            cracked = self.cracks and self.problem.spec.feasibility and not self.good[n]
            yield Outcome(sample.id, [{"status": "failed"} if cracked else results])

    def outcome(self) -> tuple[float, float]:
        """The share of wrong phases after the seed, and the best feasible over the optimum."""
        batches = [self.rows(samples) for samples, _ in run_in_memory(self.problem, self, Ledger())]
        rows, feasible = np.concatenate(batches), np.where(self.good, self.values, 0)
        wrong = 1 - self.good[np.concatenate(batches[1:])].mean()
        return wrong, feasible[rows].max() / feasible.max()


def spec_for(elements: list[str], seed: int, rules: str, space: str = ""):
    top = f'name = "b"\nseed = {seed}\nmax_batches = 6\n[space]\nelements = {elements}\n{space}\n'
    return parse_spec(f'{top}[[objectives]]\nname = "hardness"\ngoal = "maximize"\n{rules}')


def simulated_lab(number: int, classifier: bool = True, kind: str = "") -> KnownLab:
    """Five elements at 5 at%. Between 15 and 45% of the alloys come out as wanted, and hardness
    rises towards the others."""
    rng, kind = np.random.default_rng(number), kind or KINDS[number % len(KINDS)]
    wanted = "BCC" if number % 3 == 0 else "FCC"
    base, others = FAMILIES[wanted]
    elements = [base, *rng.choice(others.split(), 4, replace=False).tolist()]
    on, off = (spec_for(elements, number, r) for r in (f'[feasibility]\nphases = ["{wanted}"]', ""))
    problem = build_problem(on, read_named_files(on, None))
    alloys = problem.space.candidates(None)
    x = alloys.fractions * (np.array(alloys.elements) != base)
    first, second = x @ rng.exponential(size=5), x @ rng.exponential(size=5) ** 2
    if kind == "a plane":
        excess = first
    elif kind == "two solubility limits":
        excess = np.maximum(first / first.mean(), second / second.mean())
    elif kind == "the literature's, shifted":
        excess = standard(second) / 2 - standard(np.log(problem.prior(alloys)))
    elif kind == "electron count and misfit":
        vec, misfit = (standard(problem.feature(q, alloys)) for q in ("vec", "size_mismatch"))
        excess = vec * (1 if wanted == "BCC" else -1) + rng.uniform() * misfit
    elif kind == "islands":
        angles = Scaler.of(x)(x) @ rng.normal(0, 0.35, (5, 60)) + rng.uniform(0, 2 * np.pi, 60)
        excess = np.cos(angles) @ rng.normal(size=60)
    else:
        excess = (x - rng.uniform(0, 0.2, 5)) ** 2 @ rng.uniform(0.2, 1, 5)
    hardness = true_values("hardness", alloys)
    hardness = hardness * np.exp(0.15 * np.tanh(standard(excess)))
    good = excess < np.quantile(excess, rng.uniform(0.15, 0.45))
    problem = problem if classifier else build_problem(off, {})
    return KnownLab(problem, hardness, good, wanted, kind == "cracks", 0.02)


def standard(values: np.ndarray) -> np.ndarray:
    return Scaler.of(values[:, None])(values[:, None])[:, 0]
