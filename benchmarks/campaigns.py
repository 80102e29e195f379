"""Benchmark problems as campaigns: in a folder, or in memory by the same code."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from pools import BATCHES, DATA, Benchmark

from alloyloop import Campaign
from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.earlier import EarlierTable
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.models.shipped_knowledge import applied_knowledge
from alloyloop.domain.record.facts import Proposal, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.loop.outcomes import outcome_facts
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.in_memory import run_in_memory

OUTPUT = Path(__file__).with_name("output")


def table_campaign(
    name: str,
    file: str,
    elements: tuple[str, ...],
    goals: dict[str, str],
    size: int,
    space: str = "",
    tail: str = "",
) -> Campaign:
    """A campaign under benchmarks/output that draws on a data file as pool and lab."""
    folder = OUTPUT / name
    folder.mkdir(parents=True, exist_ok=True)
    lines = [f'name = "{name}"', f"batch_size = {size}", "[space]", f"elements = {list(elements)}"]
    lines += [f"pool = {json.dumps(str(DATA / file))}", space]
    lines += [
        f'[[objectives]]\nname = "{column}"\ngoal = "{goal}"' for column, goal in goals.items()
    ]
    (folder / "campaign.toml").write_text("\n".join([*lines, '[lab]\nkind = "table"', tail]))
    return Campaign.open(folder)


def alloys_of(benchmark: Benchmark, variables: tuple = ()) -> Candidates:
    order = np.argsort(benchmark.elements)
    settings = np.array([benchmark.treatments[variable.name] for variable in variables]).T
    settings = settings.reshape(len(benchmark.fractions), len(variables))
    return Candidates(
        tuple(sorted(benchmark.elements)), variables, benchmark.fractions[:, order], settings
    )


class BenchmarkLab:
    def __init__(self, benchmark: Benchmark, problem: Problem, seed: int) -> None:
        self._spec = problem.spec
        keys = alloys_of(benchmark, self._spec.process).keys.tolist()
        self._rows = {key: row for row, key in reversed(list(enumerate(keys)))}
        noise = np.random.default_rng(seed).normal(size=benchmark.values.shape)
        values = benchmark.values + benchmark.noise * benchmark.values.std(axis=0) * noise
        if benchmark.slips:
            values = values * np.random.default_rng(seed).choice(
                [1, 10, 0.1], values.shape, p=[1 - benchmark.slips, *[benchmark.slips / 2] * 2]
            )
        # What is minimised comes negated, and a lone -999 would be read as no result.
        self._values = np.where(values == -999, -999 - 1e-9, values)

    def rows(self, samples: list[Sample]) -> list[int]:
        keys = Candidates.of(self._spec, [sample.candidate for sample in samples]).keys
        return [self._rows[key] for key in keys.tolist()]

    def poll(self, handle: str, samples: list[Sample]) -> list[Outcome]:
        values = self._values[self.rows(samples)].tolist()
        results = [dict(zip(self._spec.measured, row, strict=True)) for row in values]
        return [Outcome(s.id, [r]) for s, r in zip(samples, results, strict=True)]


def start(
    benchmark: Benchmark,
    seed: int,
    strategy: str = "auto",
    policy: str = "auto",
    reference: bool = True,
    first_rows: list[int] | None = None,
    estimate: np.ndarray | None = None,
    earlier: Benchmark | None = None,
    literature: tuple[str, ...] = (),
    settings: Settings = DEFAULTS,
    tail: str = "",
) -> tuple[Problem, BenchmarkLab, Ledger]:
    """`first_rows` stand in for the seed batch; `estimate` is a cheap guess at each objective."""
    lines = [
        f'name = "b"\nseed = {seed}\nbatch_size = {benchmark.batch_size}\nmax_batches = {BATCHES}'
    ]
    lines += [f'[space]\nelements = {list(benchmark.elements)}\npool = "-"']
    lines += [f'[seeding]\nstrategy = "{strategy}"\n[optimizer]\npolicy = "{policy}"']
    for n, worst in enumerate(benchmark.reference.tolist()):
        lines += [f'[[objectives]]\nname = "y{n}"\ngoal = "maximize"']
        lines += [f"reference = {worst}"] * reference + [f'estimate = "e{n}"'] * (
            estimate is not None
        )
        lines += [f'estimate = "literature:{kind}"' for kind in literature[n : n + 1]]
    for name, levels in benchmark.treatments.items():
        lines += [f'[[process]]\nname = "{name}"\nlevels = {np.unique(levels).tolist()}']
    spec, ledger = parse_spec("\n".join([*lines, tail])), Ledger()
    alloys = alloys_of(benchmark, spec.process)
    columns = {} if estimate is None else {f"e{n}": column for n, column in enumerate(estimate.T)}
    problem = Problem(spec, Pool(spec, alloys, columns), settings=settings)
    if literature:
        applied = applied_knowledge(spec, problem.space)
        problem = replace(problem, literature=applied)
    if earlier:
        values = dict(zip(spec.measured, earlier.values.T, strict=True))
        none = np.empty((len(earlier.values), 0))
        table = EarlierTable("earlier", alloys_of(earlier, spec.process), values, none)
        problem = replace(problem, earlier=(table,))
    lab = BenchmarkLab(benchmark, problem, seed)
    if first_rows:
        pairs = zip(map(alloys.candidate, first_rows), ledger.new_ids(spec, 1), strict=False)
        samples = [Sample(name, 1, alloy.composition, alloy.treatment) for alloy, name in pairs]
        ledger.add([Proposal(1, len(samples), "given", [], {}, {}), *samples])
        for outcome in lab.poll("", samples):
            outcome_facts(spec, ledger, outcome, Source("given"))
    return problem, lab, ledger


def play(benchmark: Benchmark, seed: int, **options) -> dict:
    """Scores and CPU seconds by batch, and whether each value fell in its 90% interval."""
    problem, lab, ledger = start(benchmark, seed, **options)
    seconds = [spent for _, spent in run_in_memory(problem, lab, ledger)]
    batches = [lab.rows([r.sample for r in ledger.batch(n + 1)]) for n in range(ledger.last_batch)]
    covered = [
        said["low"] <= record.mean(name) <= said["high"]
        for record in ledger.records.values()
        for name, said in record.sample.reasons.get("predictions", {}).items()
    ]
    return {
        "scores": benchmark.scores(batches),
        "seconds": seconds[-(BATCHES - 1) :],
        "covered": covered,
    }


def play_job(job: tuple[Benchmark, int, dict]) -> dict:
    return play(job[0], job[1], **job[2])


def played(jobs: list[tuple[Benchmark, int, dict]]) -> list[dict]:
    runs = dict(in_parallel(play_job, jobs))
    return [runs[n] for n in range(len(jobs))]


def regrets(runs: list[dict]) -> np.ndarray:
    return np.array([regret(run["scores"]) for run in runs])


def coverage(runs: list[dict]) -> str:
    return f"{np.mean([hit for run in runs for hit in run['covered']]):.0%}"


def regret(scores: list[float]) -> float:
    return 1 - float(np.mean(scores[1:]))
