"""A whole campaign in memory, by the live campaign's own code."""

import time
from collections.abc import Iterator

from alloyloop.adapters.labs import Lab
from alloyloop.domain.evidence import Evidence
from alloyloop.domain.facts import Proposal, Sample
from alloyloop.domain.ledger import Ledger
from alloyloop.domain.lifecycle import Propose, decide
from alloyloop.domain.optimizer.beliefs import Beliefs
from alloyloop.domain.plan import Plan
from alloyloop.domain.proposal import propose
from alloyloop.domain.results.comparison import Source
from alloyloop.flows.lab_work import outcome_facts


def rehearse(plan: Plan, lab: Lab, ledger: Ledger) -> Iterator[tuple[list[Sample], float]]:
    """Each batch, with the CPU seconds of learning and proposing it. The lab answers at once."""
    spec = plan.spec
    while isinstance(order := decide(spec, ledger, force=True), Propose):
        start = time.process_time()
        batch = propose(Beliefs(plan, Evidence.of(spec, ledger)), ledger, order)
        seconds = time.process_time() - start
        if not batch.samples:
            return
        ledger.add([Proposal(order.batch, order.size, batch.method, batch.seed, {}, batch.review)])
        ledger.add(batch.samples)
        for outcome in lab.poll("", batch.samples):
            outcome_facts(spec, ledger, outcome, Source(outcome.source))
        yield batch.samples, seconds
