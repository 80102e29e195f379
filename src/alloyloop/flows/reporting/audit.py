"""Explains why a sample was made, and verifies the record."""

from collections import defaultdict
from contextlib import closing
from copy import deepcopy

from alloyloop.adapters.versions import versions
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.record.facts import OrderedTest, Proposal, Round, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.orders import orders
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.views.amounts import analysis_scatter
from alloyloop.domain.views.audit_fields import Explanation, Verification
from alloyloop.domain.views.export import measurements, measurements_of_melt
from alloyloop.domain.views.flags import cut_off_remarks
from alloyloop.domain.views.funnel import order_summary
from alloyloop.domain.views.incumbent import compared_sample, incumbent_summary
from alloyloop.domain.views.why import library_remarks, why
from alloyloop.flows.attachments import attached_files, check_attachments
from alloyloop.flows.parallel import Progress, with_helpers
from alloyloop.flows.reporting.history import heading, history
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.catch_up import difference
from alloyloop.store.integrity import check_record

SHORTEST_HEAD = 12
"""The fewest characters of a head hash that `verify` accepts."""


def explain(workspace: Workspace, name: str) -> Explanation:
    """Why a sample was made, and what was measured afterwards.

    The reasons come from the record, and not from today's models. `name` is the sample's id, or the
    lab's name for it.
    """
    ledger = workspace.ledger()
    record = ledger.require(name)
    sample, spec = record.sample, spec_of(ledger)
    proposal = next((entry for entry in ledger.proposals if entry.event == sample.event), None)
    then = _ledger_before(workspace, sample.event)
    data, events = TrainingData.of(spec_of(then), then), history(workspace, sample=record.id)
    reasons, origin = sample.reasons, "library point" if sample.place else "imported"
    explanation: Explanation = {
        "sample_id": record.id,
        "lab_ids": record.aliases,
        "batch": sample.batch,
        "status": record.status(spec),
        "simulated": spec.simulated,
        "alloy": spec.space.label(sample.candidate),
        "composition": spec.space.amounts(sample.composition),
        "unit": spec.space.shown_unit,
        "headers": spec.property_headers,
        "treatment": sample.treatment,
        "remake_of": sample.remake_of,
        "melt_id": record.melt if record.casting or sample.melt else None,
        "of_melt": measurements_of_melt(spec, record),
        "measured_composition": spec.space.amounts(record.measured_composition or {}),
        "measured_sd": analysis_scatter(spec.space, record),
        "why": why(spec, ledger, sample),
        "nearest": reasons.get("nearest"),
        "front_chance": reasons.get("front_chance"),
        "explores": reasons.get("explores"),
        "beyond_data": reasons.get("beyond_data", []),
        "probability": reasons.get("probability"),
        "phase_reason": reasons.get("phase_reason"),
        "descriptors": reasons.get("descriptors"),
        "acquisition": reasons.get("acquisition"),
        "method": reasons.get("method", "" if sample.was_ordered else origin),
        "predictions": reasons.get("predictions", {}),
        "seed": proposal.seed if proposal else None,
        "versions": proposal.versions if proposal else None,
        "classifier": proposal.review.get("classifier") if proposal else None,
        "known": [known.id for known in data.ranking.records],
        "pending": [pending.id for pending in then.pending(spec_of(then))],
        "remarks": [
            *filter(None, [cut_off_remarks(ledger).get(sample.batch)]),
            *library_remarks(record),
        ],
        "tests": [
            order_summary(spec, order) for order in orders(spec, ledger) if order.record is record
        ],
        "measurements": measurements(spec, record),
        "attachments": attached_files(workspace, ledger, record.id),
        "notes": [note.text for note in ledger.notes if note.sample == record.id],
        "events": [heading(event) for event in events],
    }
    if spec.incumbent:
        ranking = ParetoRanking(spec, ledger.in_order())
        row = [ranked.id for ranked in ranking.records].index(record.id)
        explanation["incumbent"] = incumbent_summary(ranking)
        explanation["vs_incumbent"] = compared_sample(ranking, row)
    return deepcopy(
        explanation
    )  # The ledger is shared between calls, and the caller may change this.


def verify(
    workspace: Workspace, head: str | None, progress: Progress, strict: bool, workers: int | None
) -> Verification:
    """Checks the hash chain, the tables, the files and every proposal, and says what was checked.

    It refuses at the first difference. `head` may be the hash of any earlier event. With `strict`,
    it also refuses a proposal that this build cannot replay.
    """
    with workspace.journal() as journal:
        hashes = check_record(journal)
        ledger, damaged = journal.ledger(), difference(journal, workspace.event_copy).damaged_lines
    if not hashes:
        raise Refusal("The log in campaign.db is empty, so there is nothing to verify.")
    wanted = (head or "").strip().lower()
    if head is not None and len(wanted) < SHORTEST_HEAD:
        raise Refusal(f"Give at least {SHORTEST_HEAD} characters of the head hash.")
    matches = [number for number, known in enumerate(hashes, 1) if known.startswith(wanted)]
    if not matches:
        raise Refusal(f"No event has the hash {wanted}: the log was cut short or rewritten.")
    check_attachments(workspace, ledger)
    not_replayable = _check_proposals(workspace, ledger, progress, strict, workers)
    return {
        "events": len(hashes),
        "head": hashes[-1],
        "given_head_is_event": matches[0] if head else None,
        "replayed": len(ledger.proposals) + len(ledger.rounds) - len(not_replayable),
        "not_replayable_here": not_replayable,
        "damaged_lines_in_copy": damaged,
    }


def _check_proposals(
    workspace: Workspace, ledger: Ledger, progress: Progress, strict: bool, workers: int | None
) -> list[str]:
    """Computes every recorded proposal again, and refuses at the first fault.

    It returns a message for each proposal that was made with other software versions and could not
    be reproduced. With `strict`, it refuses those too.
    """
    # SciPy comes with this import, and `status` does without.
    from alloyloop.flows.reporting.replay import RecordedBatch, RecordedRound, Replayer

    here, not_replayable = versions(), []
    picks: dict[int, list[Sample]] = defaultdict(list)
    for record in ledger.records.values():
        picks[record.sample.event].append(record.sample)
    jobs: list[RecordedBatch | RecordedRound] = [
        RecordedBatch(batch, picks[batch.event], batch.versions == here)
        for batch in ledger.proposals
    ]
    tests: dict[int, list[OrderedTest]] = defaultdict(list)
    for order in ledger.orders:
        tests[order.event].append(order)
    jobs += [
        RecordedRound(test_round, tests[test_round.event], test_round.versions == here)
        for test_round in ledger.rounds
    ]
    progress(0, len(jobs))
    with closing(with_helpers(Replayer(workspace.folder, strict), jobs, workers)) as verdicts:
        for done, (job, verdict) in enumerate(zip(jobs, verdicts, strict=True), 1):
            proposal = job.proposal
            if verdict.fault:
                raise Refusal(f"{_title(proposal)} (event {proposal.event}): {verdict.fault}.")
            if not verdict.replayed:
                line = _not_replayable(proposal, here, verdict.unchecked)
                if strict:
                    raise Refusal(f"{line} --strict asks that every proposal be replayed.")
                not_replayable.append(line)
            progress(done, len(jobs))
    return not_replayable


def _title(proposal: Proposal | Round) -> str:
    return (
        f"Batch {proposal.batch}" if isinstance(proposal, Proposal) else f"Round {proposal.number}"
    )


def _not_replayable(proposal: Proposal | Round, here: dict[str, str], unchecked: str) -> str:
    """The message about a proposal that was not replayed, with the versions that can replay it."""
    used = dict(proposal.versions)
    release = used.pop("alloyloop", "of an unknown version")
    others = ", ".join(
        f"{name} {version}" for name, version in used.items() if here.get(name) != version
    )
    checked = f"not checked: {unchecked}" if unchecked else "its inputs and picks are in order"
    build = f"alloyloop {release} ({others})" if others else f"alloyloop {release}"
    message = f"{_title(proposal)} is not replayable here; {checked}. {build} replays it"
    if release != here.get("alloyloop"):
        # A release refuses a database that a later one has migrated.
        message += ", from campaign.format-N.db if the format has changed since"
    return f"{message}."


def _ledger_before(workspace: Workspace, event: int) -> Ledger:
    """The ledger as it was just before this event."""
    with workspace.journal() as journal:
        return journal.ledger(until=event - 1)
