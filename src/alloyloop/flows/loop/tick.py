"""One tick: collect, decide, learn, propose, dispatch. It never waits for the lab."""

import errno
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import auto
from functools import partial
from typing import TYPE_CHECKING

from alloyloop.adapters.labs import BUILT_IN, Lab, open_lab, open_test_lab
from alloyloop.adapters.versions import versions
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Closure, Proposal, Round
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import (
    Finish,
    NextStep,
    Propose,
    Select,
    Wait,
    decide,
    tests_due,
)
from alloyloop.domain.record.orders import open_orders
from alloyloop.domain.record.pending_events import (
    BatchProposed,
    CampaignFinished,
    PendingEvent,
    RoundSelected,
)
from alloyloop.domain.record.states import Topic
from alloyloop.domain.spec.campaign import MAX_BATCH
from alloyloop.domain.spec.expensive_tests import ExpensiveTest
from alloyloop.domain.text import Term
from alloyloop.domain.views.event_words import progress_lines
from alloyloop.domain.views.implausible import alerts
from alloyloop.flows import recording
from alloyloop.flows.hold import Hold, ask_instrument, find_hold, post_claim, record_sightings
from alloyloop.flows.loop.collection import collect_inbox
from alloyloop.flows.loop.dispatch import cleared_to_go, dispatch, seal
from alloyloop.flows.loop.notify import notify, notify_of_hold
from alloyloop.flows.loop.order_dispatch import dispatch_orders
from alloyloop.flows.loop.polling import poll_orders, poll_samples
from alloyloop.flows.loop.withdrawal import withdraw_forbidden
from alloyloop.flows.pool_values import note_pool_values
from alloyloop.flows.workspace import Workspace, record_notice, spec_of

if TYPE_CHECKING:
    from alloyloop.domain.models.fitted import FittedModels


class TickStage(Term):
    """The five stages of a tick, in their order."""

    COLLECT = auto()
    DECIDE = auto()
    LEARN = auto()
    PROPOSE = auto()
    DISPATCH = auto()


Caller = Callable[[TickStage, Callable[[], bool | None]], bool | None]
"""Runs one stage: directly, under a progress display, or as a Prefect task."""


def directly(stage: TickStage, work: Callable[[], bool | None]) -> bool | None:
    """The `Caller` that just runs a stage's work, and returns its result."""
    return work()


@dataclass
class TickReport:
    """What one tick did, and what it refused. `Campaign.step` returns it."""

    done: list[str] = field(default_factory=list)
    """A short message for each thing that the tick did. It is empty if nothing had changed."""
    refused: list[str] = field(default_factory=list)
    """A message for each file, spec edit or lab answer that is refused, and for a hold."""
    finished: bool = False
    """Whether the campaign is finished, so that no further tick is needed."""
    standing: list[str] = field(default_factory=list)
    """What else waits for a person. Only `run` and `serve` fill this in."""
    faults: list[str] = field(default_factory=list)
    """Why the tick could not do its work. Unlike `refused`, these quote no value and no secret."""
    refusals: list[Refusal] = field(default_factory=list, compare=False, repr=False)
    """The `Refusal` behind each message in `refused`, in the same order.

    Those of a hold, a lab and a file that this tick has read have places and remedies. The others
    have their whole text as the cause.
    """

    def refuse(self, *refusals: Refusal | str) -> None:
        """Adds refusals, or their texts, to both `refusals` and `refused`."""
        for refusal in refusals:
            self.refusals.append(Refusal(refusal) if isinstance(refusal, str) else refusal)
            self.refused.append(str(refusal))

    def besides(self, problems: Iterable[str]) -> list[str]:
        """Those of `problems` that have a line which is not in `refused` already."""
        told = {line for message in self.refused for line in message.splitlines()}
        return [problem for problem in problems if not told.issuperset(problem.splitlines())]


class Tick:
    """One pass through the five stages of a campaign. An object serves for one tick only."""

    def __init__(self, workspace: Workspace, force: bool | int = False) -> None:
        """Prepares a tick.

        With `force`, it proposes a batch although results are still awaited. A number in place of
        True is the size of that batch.
        """
        if not isinstance(force, bool) and not 1 <= force <= MAX_BATCH:
            raise Refusal(f"A batch has 1 to {MAX_BATCH} samples.")
        self._workspace, self._force = workspace, force
        self.report = TickReport()
        self._ledger = Ledger()
        self._decision: NextStep | Select = Wait()
        self._models: FittedModels | None = None
        self._lab_faults: dict[str, Refusal] = {}
        """By its text, so that a fault of several stages is told once."""
        self._spec_problem = ""
        self._hold = Hold()

    def run(self, call: Caller = directly) -> TickReport:
        """Runs each stage through `call`, under the campaign's lock, and reports what was done."""
        with self._workspace.lock:
            call(TickStage.COLLECT, self.collect)
            if self._hold.incomplete:
                self.report.refuse(*notify_of_hold(self._workspace))
                return self.report
            # Models are fitted outside any transaction; if the record moves on, they are again.
            while call(TickStage.DECIDE, self.decide):
                call(TickStage.LEARN, self.learn)
                if call(TickStage.PROPOSE, self.propose):
                    break
            call(TickStage.DISPATCH, self.dispatch)
        return self.report

    def collect(self) -> None:
        """Records spec edits and new results, and checks whether the campaign must be on hold."""
        self._spec_problem = self._workspace.adopt_spec()
        if self._spec_problem:
            self.report.refuse(self._spec_problem)
        self._hold = find_hold(self._workspace)
        if not self._hold.incomplete:
            self._take_results()
            self._hold = find_hold(self._workspace)
            record_sightings(self._workspace, list(self._hold.sightings.values()))
            self._workspace.set_notice(Topic.HOLD, self._hold.message)
        if refusal := self._hold.refusal:
            self.report.refusals.insert(0, refusal)
            self.report.refused.insert(0, str(refusal))
            self.report.faults.append("The campaign is on hold.")
            return
        seal(self._workspace)
        self._withdraw_forbidden()

    def _withdraw_forbidden(self) -> None:
        """Withdraws and reports the unsent samples and tests that the spec now forbids."""
        if message := withdraw_forbidden(self._workspace):
            self.report.done.append(str(message))

    def _take_results(self) -> None:
        """Records the results in the inbox, and those that the labs have."""
        self._workspace.copy_events()
        post_claim(self._workspace)
        before = self._workspace.ledger().head
        inbox = collect_inbox(self._workspace, self._hold)
        self.report.done += inbox.accepted
        self.report.refuse(*inbox.refused, *inbox.faults)
        if self._spec_problem:
            self.report.faults.append("campaign.toml is refused.")
        self.report.faults += inbox.faults
        self._workspace.set_notice(Topic.INBOX, "\n".join(inbox.faults))
        self._with_lab(poll_samples)
        self._with_test_labs(poll_orders)
        ledger = self._workspace.ledger()
        self.report.done += alerts(spec_of(ledger), ledger, before, self._workspace.shown)
        note_pool_values(self._workspace)
        self._with_lab(self._ask_instrument)

    def decide(self) -> bool:
        """Decides to wait, propose, test or finish, and returns whether that needs the models."""
        ledger = self._ledger = self._workspace.ledger()
        stopped = self._spec_problem or self._hold
        spec = spec_of(ledger)
        self._decision = (
            Wait() if stopped else tests_due(spec, ledger) or decide(spec, ledger, self._force)
        )
        self.report.finished = isinstance(self._decision, Finish)
        if isinstance(self._decision, Finish):
            last_sample = max(
                (record.sample.event for record in ledger.records.values()), default=0
            )
            return not ledger.closure or ledger.closure.event < last_sample
        return isinstance(self._decision, Propose | Select)

    def learn(self) -> None:
        """Fits the models to the results that `decide` saw."""
        from alloyloop.domain.models.fitted import FittedModels
        from alloyloop.domain.models.training_data import TrainingData
        from alloyloop.domain.optimizer.proposal import reproducibly

        problem = self._workspace.problem(self._ledger.specs[-1])
        self._models = FittedModels(problem, TrainingData.of(problem.spec, self._ledger))
        try:
            with reproducibly():
                self._models.fit()
        except (ValueError, ArithmeticError) as error:
            self._cannot_propose(error)

    def propose(self) -> bool:
        """Records the next batch, round of tests or campaign's end. Returns True if that is all.

        It returns False if `decide` must run again: the database changed during the fit, or there
        may be room for more.
        """
        if not self._models:
            return True
        ledger, decision = self._ledger, self._decision
        try:
            if isinstance(decision, Select):
                event: PendingEvent | None = self._tests(self._models, decision)
            else:
                event = self._batch(self._models)
        except (ValueError, ArithmeticError) as error:
            self._cannot_propose(error)
            return True
        with self._workspace.journal(write=True) as journal:
            if journal.head()[0] != ledger.head:
                return False
            if event:
                recording.record(journal, self._models.spec, event)
                self.report.done += progress_lines(self._models.spec, event)
            record_notice(journal, ledger, Topic.PROPOSAL, "")
        if isinstance(decision, Select):
            return False
        self._force = False
        return not (self._models.spec.max_pending and event) or self.report.finished

    def dispatch(self) -> None:
        """Sends the samples and tests that are cleared to go, and then the notifications."""
        # A spec that cannot be read may be half-way to `approval = true`, or to another lab.
        if not (self._spec_problem or self._hold):
            self._withdraw_forbidden()  # Another command may have recorded an edit meanwhile.
            self._with_lab(dispatch)
            self._with_test_labs(dispatch_orders)
        post_claim(self._workspace)
        note_pool_values(self._workspace)
        self.report.refuse(*self._lab_faults.values())
        self._workspace.set_notice(Topic.LAB, "\n".join(self._lab_faults))
        notify(self._workspace)

    def _ask_instrument(self, workspace: Workspace, lab: Lab) -> Iterable[str]:
        """Asks an instrument which ids it has seen, if ids are about to be issued or sent.

        It returns no lines for the report.
        """
        spec = spec_of(ledger := workspace.ledger())
        if spec.lab.is_instrument and (
            cleared_to_go(spec, ledger) or isinstance(decide(spec, ledger, self._force), Propose)
        ):
            ask_instrument(workspace, lab)
        return ()

    def _tests(self, models: "FittedModels", due: Select) -> RoundSelected:
        """The round of expensive tests that the optimiser chooses."""
        from alloyloop.domain.optimizer.selection import select

        chosen = select(models, self._ledger, due)
        this_round = Round(due.round, due.sizes, versions(), chosen.review)
        samples = list(dict.fromkeys(order.sample for order in chosen.orders))
        return RoundSelected([this_round, *chosen.orders], samples, this_round, chosen.orders)

    def _batch(self, models: "FittedModels") -> BatchProposed | CampaignFinished | None:
        """The optimiser's next batch, or the campaign's end. None if it must wait for results."""
        from alloyloop.domain.optimizer.proposal import propose

        ledger = self._ledger
        # A finished campaign asks too: the answer estimates what one more batch would gain.
        another = Propose(ledger.last_batch + 1, models.spec.batch_size)
        order = self._decision if isinstance(self._decision, Propose) else another
        batch = propose(models, ledger, order)
        if isinstance(self._decision, Finish):
            closure = Closure(self._decision.reason, not batch.samples, batch.review)
        elif batch.samples or order.batch == ledger.last_batch:
            sized = not isinstance(self._force, bool) and order.batch > ledger.last_batch
            review = batch.review.copy()
            if sized:
                review["size_given"] = True
            proposal = Proposal(
                order.batch, order.size, batch.method, batch.seed, versions(), review
            )
            samples = [sample.id for sample in batch.samples]
            return BatchProposed([proposal, *batch.samples], samples, proposal)
        elif ledger.pending(spec := spec_of(ledger)) or open_orders(spec, ledger):
            return None
        elif "remarks" in batch.review:
            closure = Closure("no untried candidate can beat the best alloy", True, batch.review)
        else:
            closure = Closure("every candidate has been tried", True, {})
        self.report.finished = True
        return CampaignFinished([closure], [], closure)

    def _cannot_propose(self, error: Exception) -> None:
        """Reports and records that the models failed, and ends the tick's proposing."""
        message = f"Nothing was proposed, because the models could not be fitted: {error}"
        self._models = None
        self.report.refuse(message)
        self.report.faults.append("The models could not be fitted.")
        self._workspace.set_notice(Topic.PROPOSAL, message)

    def _with_test_labs(
        self, work: Callable[[ExpensiveTest, Workspace, Lab], Iterable[str]]
    ) -> None:
        """Runs `work` with the lab of each of the spec's tests."""
        for test in spec_of(self._workspace.ledger()).tests:
            self._with_lab(partial(work, test), test)

    def _with_lab(
        self, work: Callable[[Workspace, Lab], Iterable[str]], test: ExpensiveTest | None = None
    ) -> None:
        """Runs `work` with the campaign's lab or a test's, and reports its lines or its fault."""
        kind = ""
        try:
            spec, folder = spec_of(self._workspace.ledger()), self._workspace.folder
            kind = (test.lab_beside(spec.lab) if test else spec.lab).kind
            lab = open_test_lab(spec, folder, test) if test else open_lab(spec, folder)
            for done in work(self._workspace, lab):
                self.report.done.append(done)
        except (Refusal, OSError) as fault:
            refusal = _as_refusal(fault).placed(test.name) if test else _as_refusal(fault)
            if str(refusal) not in self._lab_faults:
                self._lab_faults[str(refusal)] = refusal
                # What another package's lab says may hold anything.
                # So may a service's own words, which follow the first line.
                safe_words = refusal.first_line if kind in BUILT_IN else "The lab has a fault."
                self.report.faults.append(safe_words)


def _as_refusal(fault: Refusal | OSError) -> Refusal:
    """A lab's fault as a refusal that is the same at each tick, so that it is recorded once.

    So it names no path, because the name of a temporary file changes each time.
    """
    if isinstance(fault, Refusal):
        return fault.with_traceback(None)
    if fault.filename or fault.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
        return Refusal(f"A file could not be read or written: {fault.strerror}.")
    cause = ": ".join(filter(None, [type(fault).__name__, fault.strerror or str(fault)]))
    return Refusal(f"The lab did not answer ({cause}). The next tick tries again.")
