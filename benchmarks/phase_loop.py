"""Samples saved by the classifier: on simulated labs, and on real data."""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from commands import header, row
from pools import DATA, records

from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.spec_file import parse_spec, read_named_files
from alloyloop.adapters.tables.read import read_table
from alloyloop.domain.alloys.composition import Candidate, alloy_key, normalised
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS, phase_name
from alloyloop.domain.models.phase.classifier import Classifier
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.simulation import true_phases, true_values
from alloyloop.domain.numerics.scores import log_loss
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.rehearsal import rehearse

LABS = {
    "FCC, by electron count and misfit": ("Al Cr Fe Co Ni", "FCC"),
    "BCC, by misfit and bonding": ("Al Ti V Zr Nb", "BCC"),
    "FCC, up to 15 at% V": ("V Mn Fe Co Ni", "FCC"),
    "FCC, cracks along a curve": ("Cr Cu Fe Co Ni", "FCC"),
    "FCC, where the literature expects none": ("Al Ti Cr Co Ni", "FCC"),
}


def truth(name: str, alloys: Candidates, wanted: str) -> tuple[np.ndarray, np.ndarray]:
    """Simulated hardness, and whether each alloy comes out as wanted."""
    x = dict(zip(alloys.elements, 100 * alloys.fractions.T + 1e-9, strict=True))
    hardness = true_values("hardness", alloys)
    if "up to" in name:
        return hardness + x["V"] / 20, x["V"] < 17
    if "cracks" in name:
        return hardness + (x["Cr"] + x["Cu"]) / 25, np.hypot(x["Cr"] / 32, x["Cu"] / 22) < 1
    if "expects none" in name:
        return hardness, x["Al"] + x["Ti"] + x["Cr"] / 3 < 36
    return hardness, np.array(true_phases(alloys)) == wanted


@dataclass
class KnownLab:
    problem: Problem
    values: np.ndarray
    good: np.ndarray
    wanted: str
    cracks: bool = False

    def rows(self, samples) -> list[int]:
        place = {key: n for n, key in enumerate(self.problem.space.candidates(None).keys.tolist())}
        keys = Candidates.of(self.problem.spec, [sample.candidate for sample in samples]).keys
        return [place[key] for key in keys.tolist()]

    def poll(self, handle, samples):
        for sample, n in zip(samples, self.rows(samples), strict=True):
            results = {
                "hardness": float(self.values[n]),
                "phase": self.wanted if self.good[n] else "multi-phase",
            }
            cracked = self.cracks and self.problem.spec.feasibility and not self.good[n]
            yield Outcome(sample.id, [{"status": "failed"} if cracked else results])


def spec_for(elements: list[str], seed: int, rules: str, space: str = ""):
    top = f'name = "b"\nseed = {seed}\nmax_batches = 6\n[space]\nelements = {elements}\n{space}\n'
    return parse_spec(f'{top}[[objectives]]\nname = "hardness"\ngoal = "maximize"\n{rules}')


def outcome(lab: KnownLab, values: np.ndarray) -> tuple[float, float]:
    """The share of wrong phases after the seed, and the best feasible value over the optimum."""
    batches = [lab.rows(samples) for samples, _ in rehearse(lab.problem, lab, Ledger())]
    rows, feasible = np.concatenate(batches), np.where(lab.good, values, 0)
    return 1 - lab.good[np.concatenate(batches[1:])].mean(), feasible[rows].max() / feasible.max()


def simulated(job: tuple[str, int, bool]) -> tuple[float, float]:
    name, seed, on = job
    elements, wanted = LABS[name]
    spec = spec_for(elements.split(), seed, f'[feasibility]\nphases = ["{wanted}"]' * on)
    problem = build_problem(spec, read_named_files(spec, DATA))
    values, good = truth(name, problem.space.candidates(None), wanted)
    noisy = values * np.random.default_rng(seed).lognormal(sigma=0.02, size=len(values))
    return outcome(KnownLab(problem, noisy, good, wanted, "cracks" in name), values)


def borg_alloys() -> tuple[list[dict], np.ndarray, np.ndarray]:
    """Alloys with a hardness and a phase: mean hardness, and whether most labels are one phase."""
    found = defaultdict(list)
    for record in records("borg2020_mpea.csv"):
        if record["PROPERTY: HV"] and (phase := phase_name(record["PROPERTY: Microstructure"])):
            alloy = parse_formula(record["FORMULA"])
            found[alloy_key(alloy)].append(
                (alloy, float(record["PROPERTY: HV"]), phase in SOLID_SOLUTIONS)
            )
    means = np.array([np.mean([one[1:] for one in rows], axis=0) for rows in found.values()])
    return [rows[0][0] for rows in found.values()], means[:, 0], means[:, 1] > 0.5


def borg(job: tuple[str, int, bool]) -> tuple[float, float]:
    _, seed, on = job
    alloys, hardness, single = borg_alloys()
    listed = Candidates.of_alloys(alloys)
    spec = spec_for(list(listed.elements), seed, '[feasibility]\nprior = "none"' * on, 'pool = "-"')
    return outcome(
        KnownLab(Problem(spec, Pool(spec, listed, {})), hardness, single, "BCC"), hardness
    )


def compare(name: str, work, seeds: int) -> list[float]:
    found = dict(
        in_parallel(work, [(name, seed, on) for on in (True, False) for seed in range(seeds)])
    )
    on, off = np.array([found[n] for n in range(2 * seeds)]).reshape(2, seeds, 2).mean(axis=1)
    row(name, *(f"{share:.0%}" for share in (on[0], off[0])), f"{on[1]:.3f}", f"{off[1]:.3f}")
    return [on[0], off[0], on[1], off[1]]


def htmdec_replay() -> None:
    name, elements = "htmdec_campaign.xlsx", ["Al", "Co", "Cr", "Cu", "Fe", "Mn", "Ni", "V"]
    table = read_table((DATA / name).read_bytes(), name, lambda header: 2 * ("Iteration" in header))
    rows = [dict(zip(table.header, cells, strict=True)) for _, cells in table.rows]
    rows = [one for one in rows if one["XRD Phase"]]
    spec = spec_for(elements, 0, '[feasibility]\nphases = ["FCC"]', "step = 10")
    problem = build_problem(spec, read_named_files(spec, DATA))
    space = problem.space.candidates(None).sample(2000, np.random.default_rng(0))
    alloys = Candidates.of(
        spec, [Candidate(normalised({e: one[e] for e in elements})) for one in rows]
    )
    labels = np.array([phase_name(one["XRD Phase"]) == "FCC" for one in rows], dtype=float)
    iterations, said = np.array([one["Iteration"] for one in rows]), defaultdict(list)
    for iteration in dict.fromkeys(iterations):
        now = np.flatnonzero(iterations == iteration)
        before = np.arange(now[0])
        said["running base rate"] += [(labels[before].sum() + 1) / (len(before) + 2)] * len(now)
        for title, prior in (
            ("classifier, literature prior", problem.prior),
            ("classifier, no prior", None),
        ):
            model = Classifier(space, alloys.take(before), labels[before], prior)
            said[title] += model.probability(alloys.take(now)).tolist()
    later = iterations != iterations[0]
    header(f"HTMDEC replay, {len(labels)} labels: log-loss", "All iterations", "After the first")
    for title, chances in said.items():
        row(
            title,
            log_loss(np.array(chances), labels),
            log_loss(np.array(chances)[later], labels[later]),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    header("Lab", "Wrong phase, on", "off", "Best feasible / optimum, on", "off")
    means = np.mean([compare(name, simulated, seeds) for name in LABS], axis=0)
    row(
        "mean of the simulated labs",
        *(f"{x:.0%}" for x in means[:2]),
        *(f"{x:.3f}" for x in means[2:]),
    )
    compare("Borg's hardness, no prior", borg, 2 * seeds)
    htmdec_replay()


if __name__ == "__main__":
    main()
