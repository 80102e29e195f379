"""Running a whole campaign in memory, with the code of a live campaign."""

import time
from collections.abc import Iterator

from alloyloop.adapters.labs import Lab
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import propose
from alloyloop.domain.optimizer.selection import select
from alloyloop.domain.record.facts import Proposal, Round, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose, decide, tests_due
from alloyloop.domain.record.orders import open_orders
from alloyloop.domain.record.states import Stage
from alloyloop.domain.results.comparison import Source
from alloyloop.flows.loop.order_dispatch import specimen
from alloyloop.flows.loop.outcomes import outcome_facts, revealed
from alloyloop.flows.loop.polling import is_result_due


def run_in_memory(
    problem: Problem, lab: Lab, ledger: Ledger
) -> Iterator[tuple[list[Sample], float]]:
    """Runs a campaign in `ledger`, and yields (samples, CPU seconds to propose) for each batch.

    A batch is yielded once it is screened and the next tests are ordered. The seconds include
    fitting the models. The lab must answer at once, and only a test's delay holds a result back.
    """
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
            outcome_facts(spec, ledger, revealed(spec, outcome), Source(outcome.source))
        _answer_tests(problem, lab, ledger)
        if due := tests_due(spec, ledger):
            chosen = select(FittedModels(problem, TrainingData.of(spec, ledger)), ledger, due)
            ledger.add([Round(due.round, due.sizes, {}, chosen.review), *chosen.orders])
        yield batch.samples, seconds


def ordered_in_full(problem: Problem, ledger: Ledger) -> list[Sample]:
    """The samples for which every test that measures an objective or limit has been ordered."""
    spec = problem.spec
    needed = [
        test.name
        for test in spec.tests
        if {*spec.objective_and_limit_properties} & {*test.measures}
    ]
    asked = {(order.sample, order.test) for order in ledger.orders}
    return [
        record.sample
        for record in ledger.asked
        if all((record.id, name) in asked for name in needed)
    ]


def _answer_tests(problem: Problem, lab: Lab, ledger: Ledger) -> None:
    """Adds to the ledger the lab's result for each ordered test whose delay is over."""
    spec = problem.spec
    for order in open_orders(spec, ledger):
        if not is_result_due(spec, ledger, order):
            continue
        for outcome in lab.poll("", [specimen(order)]):
            answer = revealed(spec, outcome, order.test)
            outcome_facts(spec, ledger, answer, Source(outcome.source), of_a_test=True)
            ledger.add([order.move(Stage.RETURNED)])
