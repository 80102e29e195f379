"""Seeding strategies side by side, and a large space cut down to a pool."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np

from alloyloop.adapters.figures.maps import CompositionMap
from alloyloop.adapters.figures.page import write_figures
from alloyloop.adapters.figures.studies import seed_figures
from alloyloop.adapters.output_names import check_output_file
from alloyloop.adapters.tables.write import write_table
from alloyloop.domain.arrays import Ints
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.optimizer.places import OpenPlaces
from alloyloop.domain.optimizer.proposal import random_state, reproducibly
from alloyloop.domain.optimizer.seeding import STRATEGIES
from alloyloop.domain.optimizer.seeding.metrics import input_spread, output_spread
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.text import caveated
from alloyloop.domain.views.amounts import all_amounts, pool_headers
from alloyloop.domain.views.sheet import TableRow
from alloyloop.domain.views.study_fields import Distribution, SeedComparison
from alloyloop.flows.parallel import Progress, in_parallel
from alloyloop.flows.studies.study import Study, opened, output_folder
from alloyloop.flows.workspace import Workspace

IDEAL = "ideal"
"""The name of a reference strategy that takes the medoids of the known results themselves."""
MAX_REPEATS = 100_000
_CHUNK = 100
_MAX_HULL_POINTS = 4000


@dataclass(frozen=True)
class SeedJob:
    """Seed batches of one strategy and size for a worker to draw, one for each random seed."""

    study: Study
    data: TrainingData
    strategy: str
    size: int
    seeds: range


class DrawnSeed(TypedDict):
    """One seed batch, and its score on each measure of spread."""

    alloys: Candidates
    metrics: dict[str, float]


@reproducibly()
def draw_seeds(job: SeedJob) -> list[DrawnSeed]:
    """For each random seed of the job, the first batch of a campaign and its scores for spread."""
    study = opened(job.study)
    models = FittedModels(study.problem, job.data)
    places = OpenPlaces.of(models, models.untried(study.space), job.size)
    named, size, request = places.named, places.size, places.seed_request(models)
    free = np.flatnonzero(np.isin(study.space.keys, places.candidates.keys))
    # A named alloy need not be one of the space's candidates.
    alloys = study.space.join(named)
    descriptors = Scaler.of(study.space.descriptors)(alloys.descriptors)
    if study.has_answers:
        scorer = study.scorer
        points, eligible = scorer.place(named, study.lab(study.problem.spec).answers(named))
        points = np.vstack([scorer.points, points])
        eligible = np.append(scorer.eligible, eligible)
    batches: list[DrawnSeed] = []
    for seed in job.seeds:
        rng = np.random.default_rng(random_state(seed))
        if not size:
            rows: Ints = free[:0]
        elif job.strategy == IDEAL:
            rows = kmedoids(np.nan_to_num(points[free]), size, rng)
        else:
            rows = STRATEGIES[job.strategy](request, rng)
        rows = np.append(np.arange(len(study.space), len(alloys)), free[rows])
        metrics = input_spread(alloys.fractions[rows], descriptors[rows])
        if study.has_answers:
            stride = 1 + len(study.space) // _MAX_HULL_POINTS
            shown = np.union1d(rows, np.arange(0, len(study.space), stride))
            metrics |= output_spread(points[shown], np.searchsorted(shown, rows))
            metrics["hypervolume"] = scorer.share(points[rows[eligible[rows]]])
        batches.append({"alloys": alloys.take(rows), "metrics": metrics})
    return batches


def compare_seeds(
    workspace: Workspace,
    repeats: int,
    strategies: Sequence[str],
    size: int | None,
    output: str | Path | None,
    workers: int | None,
    progress: Progress,
) -> SeedComparison:
    """Draws `repeats` seed batches with each strategy, and returns statistics of their scores.

    The figures are written to the output folder.
    """
    packed, folder = Study.of(workspace), output_folder(workspace, output, "seeds")
    study = opened(packed)
    spec, size = study.problem.spec, size or study.problem.spec.batch_size
    data = TrainingData.of(spec, workspace.ledger())
    if not 0 < size <= (free := len(FittedModels(study.problem, data).untried(study.space))):
        raise Refusal(f"A seed of {size} needs that many untried candidates; there are {free}.")
    if not 1 <= repeats <= MAX_REPEATS:
        raise Refusal(f"--repeats takes 1 to {MAX_REPEATS:,}.")
    usual = [name for name in STRATEGIES if name != "features" or spec.seeding.features]
    if study.has_answers:
        usual.append(IDEAL)
    names = list(dict.fromkeys(strategies or usual))
    # Each of these calls refuses a strategy that cannot run, before any worker starts.
    for name in names:
        if name == IDEAL:
            study.lab(spec)
        else:
            study.varied(strategy=name)
    seeds = range(spec.seed, spec.seed + repeats)
    chunks = [seeds[start : start + _CHUNK] for start in range(0, repeats, _CHUNK)]
    jobs = [SeedJob(packed, data, name, size, chunk) for name in names for chunk in chunks]
    finished = {}
    for position, drawn in in_parallel(draw_seeds, jobs, workers):
        finished[position] = drawn
        progress(len(finished), len(jobs))
    values: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
    for position, job in enumerate(jobs):
        for batch in finished[position]:
            for metric, value in batch["metrics"].items():
                values[job.strategy][metric].append(value)
    examples = {name: finished[n * len(chunks)][0]["alloys"] for n, name in enumerate(names)}
    title = caveated(f"Seeds of {size} for {spec.name}", spec.simulated)
    chart = CompositionMap(spec.space, study.problem.space)
    figures = seed_figures(values, examples, chart, study.space)
    return {
        "size": size,
        "repeats": repeats,
        "simulated": spec.simulated,
        "strategies": {
            name: {metric: _described(scores) for metric, scores in values[name].items()}
            for name in names
        },
        "plots": str(write_figures(folder / "seeds.html", title, figures)),
    }


def _described(values: list[float]) -> Distribution:
    """The values with their mean, and their 10th and 90th percentiles."""
    low, high = np.quantile(values, [0.1, 0.9]).tolist()
    return {"mean": float(np.mean(values)), "p10": low, "p90": high, "values": values}


@reproducibly()
def downselect(workspace: Workspace, size: int, output: str | Path) -> None:
    """Writes a pool file of `size` candidates that are chosen from the space by k-medoids.

    It has the columns of features and estimates that the campaign uses.
    """
    target = workspace.output(output)
    check_output_file(target, "A pool", ".csv", ".xlsx", "")
    problem, _ = workspace.current_problem()
    rng = np.random.default_rng(problem.spec.seed)
    space = problem.space.candidates(rng)
    if not 1 <= size <= len(space):
        raise Refusal(f"A pool of {size} cannot be drawn from {len(space):,} candidates.")
    kept = space.take(
        np.sort(kmedoids(problem.space.paper_coordinates(space), size, rng, swaps=True))
    )
    spec, titles = problem.spec, pool_headers(problem.spec)
    rows: list[TableRow] = [
        {
            **dict(
                zip(titles, all_amounts(spec.space, candidate.composition).values(), strict=True)
            ),
            **{variable.name: candidate.treatment.get(variable.name) for variable in spec.process},
        }
        for candidate in map(kept.candidate, range(size))
    ]
    for name in problem.space.columns:
        for row, value in zip(rows, problem.feature(name, kept).tolist(), strict=True):
            row[name] = None if np.isnan(value) else value
    write_table(target, list(rows[0]), rows)
