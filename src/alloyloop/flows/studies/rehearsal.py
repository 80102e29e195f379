"""A whole campaign in memory, by the live campaign's own code."""

import time
from collections.abc import Iterator

from alloyloop.adapters.labs import Lab
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import propose
from alloyloop.domain.record.facts import Proposal, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose, decide
from alloyloop.domain.results.comparison import Source
from alloyloop.flows.loop.dispatch import outcome_facts


def rehearse(problem: Problem, lab: Lab, ledger: Ledger) -> Iterator[tuple[list[Sample], float]]:
    """Each batch, with the CPU seconds of learning and proposing it. The lab answers at once."""
    spec = problem.spec
    while isinstance(order := decide(spec, ledger, force=True), Propose):
        start = time.process_time()
        batch = propose(FittedModels(problem, TrainingData.of(spec, ledger)), ledger, order)
        seconds = time.process_time() - start
        if not batch.samples:
            return
        ledger.add([Proposal(order.batch, order.size, batch.method, batch.seed, {}, batch.review)])
        ledger.add(batch.samples)
        ledger.add(problem.pool_values(ledger.batch(order.batch)))
        for outcome in lab.poll("", batch.samples):
            outcome_facts(spec, ledger, outcome, Source(outcome.source))
        yield batch.samples, seconds
