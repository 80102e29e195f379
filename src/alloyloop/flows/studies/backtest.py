"""Repeated campaigns on known results, for choosing a seed, a policy and a budget."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import cast

import numpy as np

from alloyloop.adapters.figures.maps import CompositionMap
from alloyloop.adapters.figures.page import write_figures
from alloyloop.adapters.figures.studies import backtest_figures
from alloyloop.adapters.files import write_atomically
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.text import caveated
from alloyloop.domain.views.amounts import all_amounts
from alloyloop.domain.views.normalised_hypervolume import curves
from alloyloop.domain.views.study_fields import Backtest, BacktestArm, BacktestRun
from alloyloop.flows.parallel import Progress, in_parallel
from alloyloop.flows.studies.in_memory import ordered_in_full, run_in_memory
from alloyloop.flows.studies.study import Study, opened, output_folder
from alloyloop.flows.workspace import Workspace

DEFAULT_BATCHES = 6
"""The number of batches in a run, if neither the call nor the spec gives one."""
MAX_RUNS = 100_000


@dataclass(frozen=True)
class BacktestJob:
    """One run of a backtest: a campaign with this seeding strategy, policy and random seed."""

    study: Study
    strategy: str
    policy: str
    seed: int
    batches: int

    def problem(self) -> Problem:
        """The study's `Problem` with this run's strategy, policy, seed and length.

        Approval is turned off.
        """
        settings = {"seed": self.seed, "max_batches": self.batches, "approval": False}
        return opened(self.study).varied(self.strategy, self.policy, **settings)


def run_job(job: BacktestJob) -> BacktestRun:
    """Runs one campaign on known results, and returns each batch's picks, time and score."""
    study, problem = opened(job.study), job.problem()
    spec, lab = problem.spec, study.lab(problem.spec)
    run = BacktestRun(
        seed=job.seed,
        strategy=job.strategy,
        policy=job.policy,
        batches=[],
        seconds=[],
        hypervolume=[],
    )
    for samples, seconds in run_in_memory(problem, lab, ledger := Ledger()):
        alloys = Candidates.of(
            spec, [sample.candidate for sample in ordered_in_full(problem, ledger)]
        )
        points, eligible = study.scorer.place(alloys, lab.answers(alloys))
        run["batches"].append(
            [
                {**all_amounts(spec.space, sample.composition), **sample.treatment}
                for sample in samples
            ]
        )
        run["seconds"].append(round(seconds, 4))
        run["hypervolume"].append(study.scorer.share(points[eligible]))
    return run


def backtest(
    workspace: Workspace,
    repeats: int,
    strategies: Sequence[str],
    policies: Sequence[str],
    batches: int | None,
    goal: float,
    output: str | Path | None,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Backtest:
    """Runs `repeats` campaigns for each pair of strategy and policy, and returns their summary.

    Run i uses the spec's seed plus i. `goal` is the share of the space's hypervolume that counts as
    success. Each run is saved in the output folder, so that a repeated call resumes. The JSON and
    the figures go there too.
    """
    study, folder = Study.of(workspace), output_folder(workspace, output, "backtest")
    spec = opened(study).problem.spec
    opened(study).lab(spec)
    arms = list(
        product(
            dict.fromkeys(strategies or [spec.seeding.strategy]),
            dict.fromkeys(policies or [spec.optimizer.policy]),
        )
    )
    if not 1 <= repeats * len(arms) <= MAX_RUNS or (batches or 1) < 1:
        raise Refusal(f"A backtest takes 1 to {MAX_RUNS:,} runs, of at least one batch.")
    length = batches or spec.max_batches or DEFAULT_BATCHES
    jobs = [BacktestJob(study, *arm, spec.seed + n, length) for arm in arms for n in range(repeats)]
    paths = [folder / "runs" / f"{study.key(job.problem().spec)}.json" for job in jobs]
    finished_runs = {
        position: run for position, path in enumerate(paths) if (run := _checkpoint(path))
    }
    todo = [position for position in range(len(jobs)) if position not in finished_runs]
    progress(len(jobs) - len(todo), len(jobs))

    def keep(finished: Iterator[tuple[int, BacktestRun]]) -> None:
        """Saves each run as it finishes, and reports the progress."""
        for done, (todo_position, run) in enumerate(finished, len(jobs) - len(todo) + 1):
            finished_runs[todo[todo_position]] = run
            write_atomically(paths[todo[todo_position]], json.dumps(run).encode())
            progress(done, len(jobs))

    if scheduler:
        _on_cluster(scheduler, [jobs[position] for position in todo], keep)
    else:
        keep(in_parallel(run_job, [jobs[position] for position in todo], workers))
    runs = [finished_runs[position] for position in range(len(jobs))]
    summary = [_summary(runs[n : n + repeats], goal) for n in range(0, len(runs), repeats)]
    unit = spec.space.shown_unit
    result = {"simulated": spec.simulated, "unit": unit, "goal": goal, "summary": summary}
    write_atomically(folder / "backtest.json", json.dumps(result | {"runs": runs}).encode())
    title = caveated(f"Backtest of {spec.name}", spec.simulated)
    chart = CompositionMap(spec.space, opened(study).problem.space)
    figures = backtest_figures(runs, unit, chart, opened(study).space)
    plots = str(write_figures(folder / "backtest.html", title, figures))
    return Backtest(
        simulated=spec.simulated, unit=unit, goal=goal, summary=summary, runs=runs, plots=plots
    )


def _checkpoint(path: Path) -> BacktestRun | None:
    """The run that was saved in this file, or None if it is missing or damaged."""
    try:
        return cast(BacktestRun, dict(json.loads(path.read_bytes())))
    except (FileNotFoundError, ValueError):
        return None


def _summary(runs: list[BacktestRun], goal: float) -> BacktestArm:
    """The statistics of the runs of one strategy and policy.

    `samples_to_goal` is the lower median, and None if that run never reaches the goal. `seconds`
    leaves out the seed batch, unless it is the only one.
    """
    scores = curves([run["hypervolume"] for run in runs])
    needed = []
    for run in runs:
        spent = np.cumsum([len(batch) for batch in run["batches"]])
        needed.append(min(spent[np.array(run["hypervolume"]) >= goal], default=np.inf))
    median = sorted(needed)[(len(needed) - 1) // 2]
    return {
        "strategy": runs[0]["strategy"],
        "policy": runs[0]["policy"],
        "mean": scores.mean(axis=0).tolist(),
        "p10": np.quantile(scores, 0.1, axis=0).tolist(),
        "p90": np.quantile(scores, 0.9, axis=0).tolist(),
        "reached_goal": float(np.isfinite(needed).mean()),
        "samples_to_goal": int(median) if np.isfinite(median) else None,
        "seconds": float(
            np.mean([seconds for run in runs for seconds in run["seconds"][1:] or run["seconds"]])
        ),
    }


def _on_cluster(
    address: str, jobs: list[BacktestJob], keep: Callable[[Iterator[tuple[int, BacktestRun]]], None]
) -> None:
    """Runs the jobs on a Dask cluster, and hands each (position, run) to `keep`."""
    from alloyloop.flows.orchestration.cluster import on_cluster

    on_cluster(address, run_job, jobs, keep)
