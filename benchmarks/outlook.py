"""How often the outlook comes true, and a pick joins the front, in campaigns on pools.

The correction of the chances was fitted on the tuning pools alone. The other measured pools were
set aside.
"""

import argparse

import numpy as np
from campaigns import start
from commands import header, row
from measured_cases import ASIDE, TUNED, measured_cases
from pools import Benchmark, computed
from scipy.optimize import minimize
from scipy.special import expit, logit

from alloyloop.domain.numerics.scores import log_loss
from alloyloop.domain.record.forecasts import margin_reached
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.views.outlook import worthwhile
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.in_memory import run_in_memory

EDGES = (0, 0.1, 0.25, 0.5, 0.75, 1.01)


def play(job: tuple[Benchmark, int]) -> tuple[list, list]:
    """For batches: chance, margin reached, margin predicted, advice, and the rise in the score.
    For picks: chance, and whether it joined."""
    problem, lab, ledger = start(*job)
    batches, picks, rows = [], [], []
    for samples, _ in run_in_memory(problem, lab, ledger):
        before, rows = rows, [*rows, *lab.rows(samples)]
        proposal = ledger.proposals[-1]
        if not (said := proposal.review.get("prospect")):
            continue
        margin = margin_reached(problem.spec, ledger, proposal)
        rise = job[0].score(rows) - job[0].score(before)
        batches.append((said["chance"], margin, said["gain"] or np.nan, worthwhile(said), rise))
        earlier = [r for r in ledger.asked if r.sample.batch < proposal.batch]
        old, new = (
            ParetoRanking(problem.spec, some).merits
            for some in (earlier, ledger.batch(proposal.batch))
        )
        picks += [
            (sample.reasons["front_chance"], not (old >= point).all(axis=1).any())
            for sample, point in zip(samples, new, strict=True)
        ]
    return batches, picks


def reliability(title: str, said: np.ndarray, true: np.ndarray) -> None:
    bins = np.digitize(said, EDGES)
    cells = [
        f"{said[bins == n].mean():.0%} / {true[bins == n].mean():.0%} ({(bins == n).sum()})"
        if (bins == n).any()
        else ""
        for n in range(1, len(EDGES))
    ]
    row(title, *cells, f"{said.mean():.0%} / {true.mean():.0%}")


def correction(said: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The line in the log odds that would fit best: (0, 1) if the chances are right."""
    odds = logit(np.clip(said, 5e-4, 1 - 5e-4))
    return minimize(lambda line: log_loss(expit(line[0] + line[1] * odds), true), [0, 1]).x.round(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=40, help="from each pool")
    count, notes = parser.parse_args().cases, []
    header("Said / came true (cases)", "under 10%", "to 25%", "to 50%", "to 75%", "more", "all")
    groups = {
        title: [(one, n) for pool in pools for n, one in enumerate(measured_cases(pool, count))]
        for title, pools in (("tuning pools", TUNED), ("pools aside", ASIDE))
    }
    groups["computed pools"] = [(one, n) for one in computed().values() for n in range(count // 3)]
    for title, jobs in groups.items():
        runs = [run for _, run in in_parallel(play, jobs)]
        batches, picks = (np.array([x for run in runs for x in run[n]], float) for n in (0, 1))
        said, margin, predicted, advised, rise = batches.T
        reliability(f"a batch beats the leader, {title}", said, margin > 0)
        reliability(f"a pick joins the front, {title}", *picks.T)
        notes += [
            f"{title}: the median margin is {np.nanmedian((margin / predicted)[margin > 0]):.2f} "
            f"of that predicted. Advised to go on ({advised.sum():.0f} times), a batch adds "
            f"{rise[advised > 0].mean():.3f} to the score; else {rise[advised == 0].mean():.3f}. "
            f"Log-loss {log_loss(said, 1.0 * (margin > 0)):.3f}. "
            f"Corrections: batch {correction(said, 1.0 * (margin > 0))}, "
            f"pick {correction(*picks.T)}."
        ]
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
