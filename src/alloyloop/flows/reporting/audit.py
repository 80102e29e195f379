"""Why a sample was made, and whether the record holds."""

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
from alloyloop.domain.views.funnel import described
from alloyloop.domain.views.incumbent import compared_sample, incumbent_summary
from alloyloop.domain.views.why import library_remarks, why
from alloyloop.flows.attachments import attached_files, check_attachments
from alloyloop.flows.parallel import Progress, with_helpers
from alloyloop.flows.reporting.history import heading, history
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.catch_up import difference
from alloyloop.store.integrity import check_record

SHORTEST_HEAD = 12


def explain(workspace: Workspace, name: str) -> Explanation:
    """Reasons come from the record, not from today's models."""
    ledger = workspace.ledger()
    record = ledger.require(name)
    sample, spec = record.sample, spec_of(ledger)
    proposal = next((one for one in ledger.proposals if one.event == sample.event), None)
    then = _before(workspace, sample.event)
    data, events = TrainingData.of(spec_of(then), then), history(workspace, sample=record.id)
    reasons, origin = sample.reasons, "library point" if sample.place else "imported"
    found: Explanation = {
        "sample_id": record.id,
        "lab_ids": record.aliases,
        "batch": sample.batch,
        "status": record.status(spec),
        "simulated": spec.simulated,
        "alloy": spec.space.label(sample.candidate),
        "composition": spec.space.amounts(sample.composition),
        "unit": spec.space.shown_unit,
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
        "known": [one.id for one in data.ranking.records],
        "pending": [one.id for one in then.pending(spec_of(then))],
        "remarks": [
            *filter(None, [cut_off_remarks(ledger).get(sample.batch)]),
            *library_remarks(record),
        ],
        "tests": [described(spec, one) for one in orders(spec, ledger) if one.record is record],
        "measurements": measurements(spec, record),
        "attachments": attached_files(workspace, ledger, record.id),
        "notes": [note.text for note in ledger.notes if note.sample == record.id],
        "events": [heading(event) for event in events],
    }
    if spec.incumbent:
        ranking = ParetoRanking(spec, ledger.in_order())
        row = [one.id for one in ranking.records].index(record.id)
        found["incumbent"] = incumbent_summary(ranking)
        found["vs_incumbent"] = compared_sample(ranking, row)
    return deepcopy(found)  # The ledger is shared between calls, and the caller may change this.


def verify(
    workspace: Workspace, head: str | None, progress: Progress, strict: bool, workers: int | None
) -> Verification:
    """Refuses at the first difference. `head` may be that of any earlier moment."""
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
    elsewhere = _check_proposals(workspace, ledger, progress, strict, workers)
    return {
        "events": len(hashes),
        "head": hashes[-1],
        "given_head_is_event": matches[0] if head else None,
        "replayed": len(ledger.proposals) + len(ledger.rounds) - len(elsewhere),
        "not_replayable_here": elsewhere,
        "damaged_lines_in_copy": damaged,
    }


def _check_proposals(
    workspace: Workspace, ledger: Ledger, progress: Progress, strict: bool, workers: int | None
) -> list[str]:
    """A line for each proposal that could not be replayed."""
    # SciPy comes with this import, and `status` does without.
    from alloyloop.flows.reporting.replay import Recorded, RecordedRound, Replayer

    here, elsewhere = versions(), []
    picks: dict[int, list[Sample]] = defaultdict(list)
    for record in ledger.records.values():
        picks[record.sample.event].append(record.sample)
    jobs: list[Recorded | RecordedRound] = [
        Recorded(one, picks[one.event], one.versions == here) for one in ledger.proposals
    ]
    tests: dict[int, list[OrderedTest]] = defaultdict(list)
    for order in ledger.orders:
        tests[order.event].append(order)
    jobs += [RecordedRound(one, tests[one.event], one.versions == here) for one in ledger.rounds]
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
                elsewhere.append(line)
            progress(done, len(jobs))
    return elsewhere


def _title(proposal: Proposal | Round) -> str:
    return (
        f"Batch {proposal.batch}" if isinstance(proposal, Proposal) else f"Round {proposal.number}"
    )


def _not_replayable(proposal: Proposal | Round, here: dict[str, str], unchecked: str) -> str:
    used = dict(proposal.versions)
    release = used.pop("alloyloop", "of an unknown version")
    others = ", ".join(f"{name} {one}" for name, one in used.items() if here.get(name) != one)
    # A release refuses a database that a later one has migrated.
    copy = ", from campaign.format-N.db if the format has changed since"
    return (
        f"{_title(proposal)} is not replayable here; "
        + (f"not checked: {unchecked}. " if unchecked else "its inputs and picks are in order. ")
        + f"alloyloop {release}{f' ({others})' * bool(others)} replays it"
        + f"{copy * (release != here.get('alloyloop'))}."
    )


def _before(workspace: Workspace, event: int) -> Ledger:
    with workspace.journal() as journal:
        return journal.ledger(until=event - 1)
