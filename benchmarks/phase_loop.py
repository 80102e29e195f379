"""Samples that the phase classifier saves, on simulated labs and on real data.

Each campaign maximises hardness in six batches of 8. In the simulated labs, the best alloys lie on
the phase boundary. "On" and "off" refer to the classifier. Four of the first five fields are
convex, which suits the classifier, and the next two are not. The probability floors and the convex
field were chosen on other labs of these kinds.

The default prior was fitted on Borg's table, which flatters its row. Without a prior, the
classifier misses the hardest single-phase alloy there (AlFeNiTiVZr), to which the labels of other
hard alloys give little chance.

Several of the classifier's constants were chosen with the replay of the HTMDEC campaign in view.
The seed of the prior's trees alone moves its log-loss by about 0.005.
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
from commands import header, row
from phase_labs import FIRST_REPORTED, KINDS, UNRULY, KnownLab, simulated_lab, spec_for
from pools import DATA, records

from alloyloop.adapters.model_file import read_model
from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.spec_file import read_named_files
from alloyloop.adapters.tables.read import read_table
from alloyloop.domain.alloys.composition import Candidate, alloy_key, normalised
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS, phase_name
from alloyloop.domain.models.phase.classifier import Classifier
from alloyloop.domain.models.phase.prior import PhasePrior
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.numerics.scores import log_loss
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.parallel import in_parallel


def simulated(job: tuple[int, bool], kind: str = "") -> tuple[float, float]:
    return simulated_lab(*job, kind).outcome()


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


def borg(job: tuple[int, bool], prior: str = "none") -> tuple[float, float]:
    seed, on = job
    alloys, hardness, single = borg_alloys()
    listed, rules = Candidates.of_alloys(alloys), f'[feasibility]\nprior = "{prior}"' * on
    spec = spec_for(list(listed.elements), seed, rules, 'pool = "-"')
    known = (
        PhasePrior.of(read_model(None), {*SOLID_SOLUTIONS}, ()) if on and prior != "none" else None
    )
    problem = Problem(spec, Pool(spec, listed, {}), known)
    return KnownLab(problem, hardness, single, "BCC").outcome()


def compare(name: str, work, numbers: range) -> list[float]:
    found = dict(in_parallel(work, [(n, on) for on in (True, False) for n in numbers]))
    on, off = np.array([found[n] for n in sorted(found)]).reshape(2, -1, 2).mean(axis=1)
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
            model = Classifier(
                space, alloys.take(before), labels[before], prior, prior and prior.demixing
            )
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
    parser.add_argument("--labs", type=int, default=8, help="of each kind")
    end = FIRST_REPORTED + len(KINDS) * parser.parse_args().labs
    header("Lab", "Wrong phase, on", "off", "Best feasible / optimum, on", "off")
    each = [
        compare(kind, simulated, range(FIRST_REPORTED + n, end, len(KINDS)))
        for n, kind in enumerate(KINDS)
    ]
    means = np.mean(each, axis=0)
    row("mean", *(f"{x:.0%}" for x in means[:2]), *(f"{x:.3f}" for x in means[2:]))
    for kind in UNRULY:
        compare(kind, partial(simulated, kind=kind), range(FIRST_REPORTED, end, len(KINDS)))
    compare("Borg's hardness, no prior", borg, range(FIRST_REPORTED, end))
    with_prior = partial(borg, prior="literature")
    compare("the same, with the prior that it is in", with_prior, range(FIRST_REPORTED, end, 2))
    htmdec_replay()


if __name__ == "__main__":
    main()
