"""What people may decide about samples."""

import re
from collections.abc import Sequence
from itertools import count

from alloyloop.domain.alloys.composition import Candidate, Treatment
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record import cutting
from alloyloop.domain.record.facts import Fact, MeltStock, Move, OrderedTest, Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.lifecycle import (
    Propose,
    decide,
    news_since_proposal,
    unapproved,
    unapproved_picks,
)
from alloyloop.domain.record.melts import Melt, melt_of, new_melt_ids
from alloyloop.domain.record.orders import open_orders, unapproved_orders
from alloyloop.domain.record.states import UNSENT, EventKind, SampleStatus, Stage
from alloyloop.domain.record.stock_use import stock_faults
from alloyloop.domain.space.allowance import breaches
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import applicable
from alloyloop.domain.text import counted, listed

Ruling = tuple[EventKind, str, Sequence[Fact]]
"""An event's kind, summary and facts."""


def approved(spec: Spec, ledger: Ledger, reject: Sequence[str], replace: bool) -> Ruling:
    """`reject` names samples or melts, which stand for their waiting tests too; or one test, as
    SAMPLE:TEST."""
    waiting, tests = [r.id for r in unapproved(spec, ledger)], unapproved_orders(spec, ledger)
    if not (waiting or tests):
        raise Refusal("No sample is awaiting approval.")
    rejected, unwanted = [], []
    for written in cutting.coupons_for_melts(ledger, reject, unapproved(spec, ledger)):
        name, _, test = written.rpartition(":")
        name, test = (name, spec.test(test).name) if ledger.named(name) else (written, "")
        sample = ledger.require(name).id
        if ledger.records[sample].was_never_made:
            continue
        own = [one for one in tests if one.record.id == sample and test in ("", one.fact.test)]
        if not own and (test or sample not in waiting):
            raise Refusal(f"{written} is not awaiting approval. `cancel` drops what is out.")
        rejected += [sample] * (not test and sample in waiting and sample not in rejected)
        unwanted += [one for one in own if one not in unwanted]
    refusal = Stage.REJECTED if replace else Stage.CANCELLED
    moves: list[Fact] = [Move(name, Stage.APPROVED) for name in waiting if name not in rejected]
    counts = [counted(len(moves), "sample")] * bool(waiting)
    counts += [counted(len(tests) - len(unwanted), "test")] * bool(tests)
    moves += [Move(name, refusal) for name in rejected]
    moves += [one.move(refusal if one in unwanted else Stage.APPROVED) for one in tests]
    names = [*rejected, *(one.label for one in unwanted)]
    summary = f"{' and '.join(counts)} approved" + f"; rejected: {', '.join(names)}" * bool(names)
    if news := news_since_proposal(spec, ledger):
        summary += f". {news}"
    return EventKind.BATCH_APPROVED, summary, moves


def withdrawn(spec: Spec, ledger: Ledger) -> Ruling:
    """Withdraws the optimiser's samples that await approval. A person's own stay in the batch."""
    if not (picks := unapproved_picks(spec, ledger)):
        raise Refusal("No proposed sample is awaiting approval. `cancel` drops what is out.")
    moves = [Move(record.id, Stage.WITHDRAWN, detail="to be proposed again") for record in picks]
    summary = f"batch {picks[0].sample.batch}: {counted(len(moves), 'sample')} withdrawn"
    return EventKind.SAMPLES_WITHDRAWN, summary, moves


def ordered(spec: Spec, ledger: Ledger, name: str, samples: Sequence[str]) -> Ruling:
    """A person's own test orders, which come on top of `per_batch`."""
    test, records = spec.test(name), {one.id: one for one in map(ledger.require, samples)}
    if not records:
        raise Refusal("Name the samples to test.")
    out = {one.record.id for one in open_orders(spec, ledger) if one.test == test}
    for sample, record in records.items():
        if sample in out:
            raise Refusal(f"{test.name} of {sample} is already ordered.")
        if all(map(record.values.get, test.measures)):
            raise Refusal(f"{sample} has had {test.name}. Further results need no order.")
        status = record.status(spec)
        made = status == SampleStatus.MEASURED or any(map(record.values.get, spec.results))
        if not made or status in (SampleStatus.FAILED, SampleStatus.CANCELLED):
            raise Refusal(f"{sample} is {status}, so there is nothing to test.")
    reasons, current = {"method": "ordered by a person"}, max(ledger.last_batch, 1)
    facts = [
        OrderedTest(number, sample, test.name, current, reasons)
        for number, sample in enumerate(records, len(ledger.orders) + 1)
    ]
    return EventKind.TESTS_ORDERED, f"{test.name} ordered for {', '.join(records)}", facts


def orders_cancelled(spec: Spec, ledger: Ledger, name: str, samples: Sequence[str]) -> Ruling:
    test, ids = spec.test(name), dict.fromkeys(ledger.require(sample).id for sample in samples)
    out = {one.record.id: one for one in open_orders(spec, ledger) if one.test == test}
    if not ids:
        raise Refusal("Name the samples whose test is to be cancelled.")
    if idle := [sample for sample in ids if sample not in out]:
        raise Refusal(f"{test.name} of {idle[0]} is not awaited, so it cannot be cancelled.")
    moves = [out[sample].move(Stage.CANCELLED) for sample in ids]
    return EventKind.TEST_CANCELLED, f"cancelled: {test.name} of {', '.join(ids)}", moves


def cancelled(spec: Spec, ledger: Ledger, names: Sequence[str]) -> Ruling:
    names = cutting.coupons_for_melts(ledger, names, ledger.pending(spec))
    records = {record.id: record for record in map(ledger.require, names)}
    if not records:
        raise Refusal("Name the samples to cancel.")
    for name, record in records.items():
        if (status := record.status(spec)) != SampleStatus.PENDING:
            tests = [one.fact.test for one in open_orders(spec, ledger) if one.record is record]
            advice = "`correct --withdraw` takes values back."
            advice = f'To drop its test, add --test "{tests[0]}".' if tests else advice
            raise Refusal(f"{name} is {status}, not pending. {advice}")
    return (
        EventKind.SAMPLE_CANCELLED,
        f"cancelled: {', '.join(records)}",
        [Move(n, Stage.CANCELLED) for n in records],
    )


def remade(spec: Spec, ledger: Ledger, name: str, new_melt: bool | None = None) -> Ruling:
    """The original keeps its results; if it was still awaited, it no longer is.

    Under [melts], `new_melt` chooses between a new melt and another coupon of the same one. The
    name of a melt that gave no result stands for all its coupons.
    """
    melt = None if ledger.named(name) else cutting.find_melt(spec, ledger, name)
    if spec.melts and melt and not any(r.values.get(n) for r in melt.coupons for n in spec.results):
        return _cast_again(spec, ledger, melt, new_melt)
    return sample_remade(spec, ledger, ledger.require(name), new_melt)


def _cast_again(spec: Spec, ledger: Ledger, melt: Melt, new_melt: bool | None) -> Ruling:
    """One new melt for the coupons of a melt that gave no result, each treatment once."""
    if new_melt is False:
        raise Refusal(f"{melt.id} is a melt. With --coupon, name one of its coupons.")
    standing = [r for r in ledger.asked if r.status(spec) != SampleStatus.CANCELLED]
    replaced = {record.sample.remake_of for record in standing}
    lost = [r for r in melt.coupons if r.status(spec) != SampleStatus.CANCELLED]
    lost = [record for record in lost if record.id not in replaced]
    if not lost:
        raise Refusal(f"Each coupon of {melt.id} was cancelled, or has been remade.")
    distinct = {frozenset(record.treatment.items()): record for record in lost}.values()
    facts = [fact for r in distinct for fact in sample_remade(spec, ledger, r, True)[2]]
    remakes = [fact for fact in facts if isinstance(fact, Sample)]
    first, new = remakes[0], remakes[0].melt
    can_join = new in ledger.melts and melt_of(spec, ledger, new).left >= len(remakes)
    if not (can_join and all(remake.melt == new for remake in remakes)):
        new = f"{first.id}-M"
    for remake in remakes:
        remake.melt = new
    twins = (r for r in lost if r not in distinct and r.status(spec) == SampleStatus.PENDING)
    facts += [Move(record.id, Stage.CANCELLED, detail=f"recast as {new}") for record in twins]
    summary = (
        f"{new} remakes the melt {melt.id}, in batch {first.batch}, with "
        f"{counted(len(remakes), 'coupon')}: {listed(remake.id for remake in remakes)}"
    )
    return EventKind.SAMPLE_REMADE, summary + _against_the_rules(spec, ledger, first), facts


def sample_remade(
    spec: Spec, ledger: Ledger, record: Record, new_melt: bool | None, beside_others: bool = False
) -> Ruling:
    """One remake. It is refused while another is awaited, unless it is to go `beside_others`."""
    same_melt = _takes_the_same_melt(spec, ledger, record, new_melt)
    original, root = record.sample, re.sub(r"-R\d+$", "", record.id)
    # After a change of prefix, another folder may be giving out remakes under the old one.
    root = f"{ledger.prefix(spec)}-{root.partition('-')[2]}" if ledger.resumptions else root
    remakes = (r for r in ledger.pending(spec) if r.sample.remake_of == record.id)
    twins = [r for r in remakes if new_melt is None or (r.melt == record.melt) == same_melt]
    if twins and not beside_others:
        raise Refusal(f"{record.id} is already being remade, as {twins[0].id}.")
    new_id = next(name for n in count(1) if ledger.is_free(name := f"{root}-R{n}"))
    batch, reasons = _open_batch(spec, ledger), {"method": f"remake of {record.id}"}
    treatment = applicable(spec.process, spec.fixed_treatment | record.treatment)
    remake = Sample(
        new_id, batch, original.composition, treatment, spec.awaited, reasons, record.id
    )
    if same_melt:
        remake.melt = record.melt
    elif spec.melts:
        # It is named for its first coupon, whose id no restore can bring into use again.
        joined = cutting.melt_to_join(spec, ledger, remake.candidate, other_than=record.melt)
        remake.melt = joined or f"{new_id}-M"
    facts: list[Fact] = [remake]
    if record.status(spec) == SampleStatus.PENDING:
        facts.append(Move(record.id, Stage.CANCELLED, detail=f"remade as {new_id}"))
    summary = f"{new_id} remakes {record.id}, in batch {batch}" + _against_the_rules(
        spec, ledger, remake
    )
    if spec.melts:
        summary += f". {_what_it_tests(spec, ledger, record, remake)}"
    return EventKind.SAMPLE_REMADE, summary, facts


def _takes_the_same_melt(spec: Spec, ledger: Ledger, record: Record, new_melt: bool | None) -> bool:
    """By default, only a coupon that was lost from a sound melt is cut again."""
    if not spec.melts:
        if new_melt is False:
            cutting.require_melts(spec)
        return False
    melt = melt_of(spec, ledger, record.melt)
    if new_melt is None:
        is_sound = bool(record.casting and record.casting.gave_results)
        return is_sound and melt.left > 0 and not any(map(record.values.get, spec.results))
    is_uncut = record.stage in UNSENT and record.status(spec) == SampleStatus.PENDING
    if not new_melt and (fault := cutting.why_not_to_cut(spec, ledger, melt, int(is_uncut))):
        raise Refusal(fault)
    return not new_melt


def _what_it_tests(spec: Spec, ledger: Ledger, original: Record, remake: Sample) -> str:
    coupon = "tests the scatter of treating and testing, but not that between melts"
    melt = "tests the scatter between melts too, and so whether the alloy can be made again"
    if remake.melt == original.melt:
        return (
            f"It is another coupon of {remake.melt}, which {coupon}. "
            f"`remake --melt` orders a new melt, which {melt}."
        )
    words = f"It is cut from a new melt, {remake.melt}, which {melt}."
    if cutting.why_not_to_cut(spec, ledger, melt_of(spec, ledger, original.melt)):
        return words
    return f"{words} `remake --coupon` cuts it from {original.melt}, which {coupon}."


def added(spec: Spec, ledger: Ledger, alloy: Candidate) -> Ruling:
    if twins := [r for r in ledger.like(alloy) if r.treatment == alloy.treatment]:
        raise Refusal(f"That alloy is {twins[0].id}. To have it made again, use `remake`.")
    sample = own_sample(spec, ledger, alloy, "added by a person")
    summary = f"{sample.id} is {spec.space.label(alloy)}, in batch {sample.batch}"
    summary += _against_the_rules(spec, ledger, sample)
    if spec.melts:
        summary += f". It is cut from a new melt, {sample.melt}"
        is_alone = sample.melt not in ledger.melts
        if is_alone and (others := cutting.melts_of_alloy(spec, ledger, alloy)):
            summary += f". {others[0].id} is the same alloy: to cut from it, give `add` that id"
    return EventKind.SAMPLE_ADDED, summary, [sample]


def own_sample(
    spec: Spec, ledger: Ledger, alloy: Candidate, method: str, may_join: bool = True
) -> Sample:
    """A new sample for the open batch. It `may_join` a melt of its alloy that has not gone out."""
    batch = _open_batch(spec, ledger)
    name, reasons = next(ledger.new_ids(spec, batch)), {"method": method}
    sample = Sample(name, batch, alloy.composition, alloy.treatment, spec.awaited, reasons)
    if spec.melts:
        joined = cutting.melt_to_join(spec, ledger, alloy) if may_join else ""
        sample.melt = joined or next(new_melt_ids(spec, ledger, batch))
    return sample


def coupon_added(spec: Spec, ledger: Ledger, melt: Melt, treatment: Treatment) -> Ruling:
    """Another coupon of a melt that may be cut, under a treatment that none of its coupons had."""
    cutting.check_settings(melt, treatment)
    standing = (r for r in melt.coupons if r.status(spec) != SampleStatus.CANCELLED)
    if twins := [record for record in standing if record.treatment == treatment]:
        raise Refusal(
            f"That coupon is {twins[0].id}. Give another treatment with --set NAME=VALUE, or use "
            "`remake --coupon` to have it made again."
        )
    batch, reasons = _open_batch(spec, ledger), {"method": "added by a person"}
    name = next(ledger.new_ids(spec, batch))
    sample = Sample(name, batch, melt.composition, treatment, spec.awaited, reasons, melt=melt.id)
    summary = f"{name} is {spec.space.label(sample.candidate)}, a coupon of {melt.id}"
    summary += f", in batch {batch}{_against_the_rules(spec, ledger, sample)}"
    return EventKind.SAMPLE_ADDED, summary, [sample]


def stock_changed(spec: Spec, ledger: Ledger, names: Sequence[str], used_up: bool) -> Ruling:
    """A person's word that melts are used up, or in stock. A sample stands for its melt.

    The coupons of a used-up melt that have not gone out are withdrawn.
    """
    cutting.require_melts(spec)
    melts = {melt.id: melt for melt in (cutting.require_melt(spec, ledger, n) for n in names)}
    if not melts:
        raise Refusal("Name the melts.")
    if not used_up and (failed := [melt.id for melt in melts.values() if melt.failed]):
        raise Refusal(
            f"The casting of {failed[0]} failed. If it did not, take that back: "
            f"`correct DIR {failed[0]} --withdraw status`."
        )
    facts: list[Fact] = [MeltStock(name, used_up) for name in melts]
    summary = f"{'used up' if used_up else 'in stock'}: {', '.join(melts)}"
    awaited = [record for record in ledger.pending(spec) if used_up and record.melt in melts]
    unsent = [r.id for r in awaited if r.stage in (Stage.PROPOSED, Stage.APPROVED) and not r.values]
    facts += [Move(name, Stage.WITHDRAWN, detail="its melt is used up") for name in unsent]
    if unsent:
        summary += f". Withdrawn before going out: {listed(unsent)}"
    if out := [record.id for record in awaited if record.id not in unsent]:
        summary += f". Still awaited: {listed(out)}. `cancel` those that could not be cut"
    return EventKind.STOCK_CHANGED, summary, facts


def _against_the_rules(spec: Spec, ledger: Ledger, sample: Sample) -> str:
    broken = breaches(spec, [sample.candidate])[0]
    broken += stock_faults(spec, ledger, sample.batch, [sample])
    return f". It goes out although {' and '.join(broken)}" if broken else ""


def _open_batch(spec: Spec, ledger: Ledger) -> int:
    """The batch that is out; or, if the next is due, that one, where the sample takes a place."""
    decision = decide(spec, ledger)
    batch = decision.batch if isinstance(decision, Propose) else max(ledger.last_batch, 1)
    # Of a lost batch, more ids may be in use than were found.
    return batch + ledger.was_lost(batch)
