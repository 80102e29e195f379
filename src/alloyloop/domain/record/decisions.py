"""What a person may decide about samples. Each function returns the event to record, or refuses."""

import re
from collections.abc import Iterable, Sequence
from itertools import count

from alloyloop.advice import ANY_FOLDER, Command, Remedy
from alloyloop.domain.alloys.composition import Candidate, Treatment
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record import cutting
from alloyloop.domain.record import pending_events as events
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
from alloyloop.domain.record.orders import Order, open_orders, unapproved_orders
from alloyloop.domain.record.reasons import OrderReasons, SampleReasons
from alloyloop.domain.record.states import UNSENT, SampleStatus, Stage
from alloyloop.domain.record.stock_use import stock_faults
from alloyloop.domain.space.allowance import breaches
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import applicable


def approved(
    spec: Spec, ledger: Ledger, reject: Sequence[str], replace: bool
) -> events.BatchApproved:
    """The event that approves all waiting samples and tests, and rejects those in `reject`.

    An item of `reject` is a sample, a melt, or one test as SAMPLE:TEST. Rejecting a sample or a
    melt rejects its waiting tests too. With `replace`, the next tick proposes others for the
    rejected ones.
    """
    waiting = [record.id for record in unapproved(spec, ledger)]
    tests = unapproved_orders(spec, ledger)
    if not (waiting or tests):
        raise Refusal("No sample is awaiting approval.")
    rejected, rejected_tests = _to_reject(spec, ledger, reject, waiting, tests)
    accepted = [sample for sample in waiting if sample not in rejected]
    rejection = Stage.REJECTED if replace else Stage.CANCELLED
    moves: list[Fact] = [Move(sample, Stage.APPROVED) for sample in accepted]
    moves += [Move(sample, rejection) for sample in rejected]
    moves += [test.move(rejection if test in rejected_tests else Stage.APPROVED) for test in tests]
    return events.BatchApproved(
        moves,
        samples=list(dict.fromkeys([*waiting, *(test.record.id for test in tests)])),
        approved=accepted,
        rejected=rejected,
        approved_tests=[test for test in tests if test not in rejected_tests],
        rejected_tests=rejected_tests,
        news=news_since_proposal(spec, ledger),
    )


def _to_reject(
    spec: Spec, ledger: Ledger, reject: Sequence[str], waiting: list[str], tests: list[Order]
) -> tuple[list[str], list[Order]]:
    """The sample ids from `waiting`, and the orders from `tests`, that `reject` refers to."""
    samples: list[str] = []
    orders: list[Order] = []
    for written in cutting.coupons_for_melts(ledger, reject, unapproved(spec, ledger)):
        name, _, test = written.rpartition(":")
        name, test = (name, spec.test(test).name) if ledger.named(name) else (written, "")
        sample = ledger.require(name).id
        if ledger.records[sample].was_never_made:
            continue
        named_orders = [
            order for order in tests if order.record.id == sample and test in ("", order.fact.test)
        ]
        names_the_sample = not test and sample in waiting
        if not (named_orders or names_the_sample):
            raise Refusal(f"{written} is not awaiting approval. `cancel` drops what is out.")
        if names_the_sample and sample not in samples:
            samples.append(sample)
        orders += [order for order in named_orders if order not in orders]
    return samples, orders


def withdrawn(spec: Spec, ledger: Ledger) -> events.BatchWithdrawn:
    """The event that withdraws the optimiser's unapproved samples. Those a person added stay."""
    if not (picks := unapproved_picks(spec, ledger)):
        raise Refusal("No proposed sample is awaiting approval. `cancel` drops what is out.")
    moves = [Move(record.id, Stage.WITHDRAWN, detail="to be proposed again") for record in picks]
    return events.BatchWithdrawn(moves, [record.id for record in picks], picks[0].sample.batch)


def ordered(spec: Spec, ledger: Ledger, name: str, samples: Sequence[str]) -> events.TestOrdered:
    """The event that orders the test `name` for these samples, on top of its `per_batch` ones."""
    test = spec.test(name)
    records = {record.id: record for record in map(ledger.require, samples)}
    if not records:
        raise Refusal("Name the samples to test.")
    under_test = {order.record.id for order in open_orders(spec, ledger) if order.test == test}
    for sample, record in records.items():
        if sample in under_test:
            raise Refusal(f"{test.name} of {sample} is already ordered.")
        if all(map(record.values.get, test.measures)):
            raise Refusal(f"{sample} has had {test.name}. Further results need no order.")
        status = record.status(spec)
        made = status == SampleStatus.MEASURED or any(map(record.values.get, spec.results))
        if not made or status in (SampleStatus.FAILED, SampleStatus.CANCELLED):
            raise Refusal(f"{sample} is {status}, so there is nothing to test.")
    current_round = max(ledger.last_batch, 1)
    facts = [
        OrderedTest(
            number, sample, test.name, current_round, OrderReasons(method="ordered by a person")
        )
        for number, sample in enumerate(records, len(ledger.orders) + 1)
    ]
    return events.TestOrdered(facts, [*records], test.name)


def orders_cancelled(
    spec: Spec, ledger: Ledger, name: str, samples: Sequence[str]
) -> events.TestCancelled:
    """The event that cancels the awaited test `name` for these samples."""
    test, ids = spec.test(name), dict.fromkeys(ledger.require(sample).id for sample in samples)
    awaited = {order.record.id: order for order in open_orders(spec, ledger) if order.test == test}
    if not ids:
        raise Refusal("Name the samples whose test is to be cancelled.")
    if others := [sample for sample in ids if sample not in awaited]:
        raise Refusal(f"{test.name} of {others[0]} is not awaited, so it cannot be cancelled.")
    moves = [awaited[sample].move(Stage.CANCELLED) for sample in ids]
    return events.TestCancelled(moves, [*ids], test.name)


def cancelled(spec: Spec, ledger: Ledger, names: Sequence[str]) -> events.SamplesCancelled:
    """The event that cancels these pending samples, and the pending coupons of any melt named."""
    names = cutting.coupons_for_melts(ledger, names, ledger.pending(spec))
    records = {record.id: record for record in map(ledger.require, names)}
    if not records:
        raise Refusal("Name the samples to cancel.")
    for name, record in records.items():
        if (status := record.status(spec)) != SampleStatus.PENDING:
            tests = [order for order in open_orders(spec, ledger) if order.record is record]
            if tests:
                command = Command("cancel", ANY_FOLDER, name, test=tests[0].fact.test, reason=...)
                remedy = Remedy("To drop its test", command)
            else:
                remedy = Remedy("`correct --withdraw` takes values back.")
            raise Refusal(f"{name} is {status}, not pending.", remedy)
    return events.SamplesCancelled([Move(name, Stage.CANCELLED) for name in records], [*records])


def remade(
    spec: Spec, ledger: Ledger, name: str, new_melt: bool | None = None
) -> events.SampleRemade | events.MeltRecast:
    """The event that orders the sample `name` again, or the melt `name` if it gave no result.

    The original keeps its results, and is cancelled if it was still awaited. Under [melts],
    `new_melt` chooses between a new melt and another coupon of the same one.
    """
    melt = None if ledger.named(name) else cutting.find_melt(spec, ledger, name)
    if spec.melts and melt and not any(_has_a_result(spec, coupon) for coupon in melt.coupons):
        return _recast(spec, ledger, melt, new_melt)
    return sample_remade(spec, ledger, ledger.require(name), new_melt)


def _has_a_result(spec: Spec, record: Record) -> bool:
    return any(map(record.values.get, spec.results))


def _recast(spec: Spec, ledger: Ledger, melt: Melt, new_melt: bool | None) -> events.MeltRecast:
    """The event that orders a new melt in place of `melt`, with one coupon for each treatment.

    Coupons that were cancelled, or have been remade already, are left out.
    """
    if new_melt is False:
        raise Refusal(f"{melt.id} is a melt. With --coupon, name one of its coupons.")
    replaced = {record.sample.remake_of for record in _not_cancelled(spec, ledger.asked)}
    lost = [record for record in _not_cancelled(spec, melt.coupons) if record.id not in replaced]
    if not lost:
        raise Refusal(f"Each coupon of {melt.id} was cancelled, or has been remade.")
    distinct = {frozenset(record.treatment.items()): record for record in lost}.values()
    orders = [sample_remade(spec, ledger, record, new_melt=True) for record in distinct]
    facts = [fact for order in orders for fact in order.facts]
    remakes = [order.first for order in orders]
    first, new_id = remakes[0], remakes[0].melt
    can_join = new_id in ledger.melts and melt_of(spec, ledger, new_id).left >= len(remakes)
    if not (can_join and all(remake.melt == new_id for remake in remakes)):
        new_id = f"{first.id}-M"
    for remake in remakes:
        remake.melt = new_id
    facts += [
        Move(record.id, Stage.CANCELLED, detail=f"recast as {new_id}")
        for record in lost
        if record not in distinct and record.status(spec) == SampleStatus.PENDING
    ]
    ids = [remake.id for remake in remakes]
    return events.MeltRecast(facts, ids, first, _broken_rules(spec, ledger, first), melt.id)


def _not_cancelled(spec: Spec, records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.status(spec) != SampleStatus.CANCELLED]


def sample_remade(
    spec: Spec, ledger: Ledger, record: Record, new_melt: bool | None, beside_others: bool = False
) -> events.SampleRemade:
    """The event that orders one remake of a sample, under an id that ends in -R1, -R2 and so on.

    It is refused while another remake is awaited, unless it is to go `beside_others`.
    """
    same_melt = _takes_the_same_melt(spec, ledger, record, new_melt)
    root = re.sub(r"-R\d+$", "", record.id)
    if ledger.resumptions:
        # After a change of prefix, another folder may be giving out remakes under the old one.
        root = f"{ledger.prefix(spec)}-{root.partition('-')[2]}"
    awaited = [
        other
        for other in ledger.pending(spec)
        if other.sample.remake_of == record.id
        and (new_melt is None or (other.melt == record.melt) == same_melt)
    ]
    if awaited and not beside_others:
        raise Refusal(f"{record.id} is already being remade, as {awaited[0].id}.")
    new_id = next(filter(ledger.is_free, (f"{root}-R{number}" for number in count(1))))
    remake = Sample(
        new_id,
        _open_batch(spec, ledger),
        record.sample.composition,
        applicable(spec.process, spec.fixed_treatment | record.treatment),
        spec.awaited,
        SampleReasons(method=f"remake of {record.id}"),
        remake_of=record.id,
    )
    can_cut_original = same_melt
    if same_melt:
        remake.melt = record.melt
    elif spec.melts:
        # A new melt is named for its first coupon, whose id no restore can bring into use again.
        joined = cutting.melt_to_join(spec, ledger, remake.candidate, other_than=record.melt)
        remake.melt = joined or f"{new_id}-M"
        original_melt = melt_of(spec, ledger, record.melt)
        can_cut_original = not cutting.why_not_to_cut(spec, ledger, original_melt)
    facts: list[Fact] = [remake]
    if record.status(spec) == SampleStatus.PENDING:
        facts.append(Move(record.id, Stage.CANCELLED, detail=f"remade as {new_id}"))
    broken = _broken_rules(spec, ledger, remake)
    return events.SampleRemade(facts, [new_id], remake, broken, record.melt, can_cut_original)


def _takes_the_same_melt(spec: Spec, ledger: Ledger, record: Record, new_melt: bool | None) -> bool:
    """Whether a remake is to be cut from its original's melt.

    By default it is only if the original gave no result, although its melt was cast well.
    """
    if not spec.melts:
        if new_melt is False:
            cutting.require_melts(spec)
        return False
    melt = melt_of(spec, ledger, record.melt)
    if new_melt is None:
        was_cast_well = bool(record.casting and record.casting.gave_results)
        return was_cast_well and melt.left > 0 and not _has_a_result(spec, record)
    if new_melt:
        return False
    is_uncut = record.stage in UNSENT and record.status(spec) == SampleStatus.PENDING
    if refusal := cutting.why_not_to_cut(spec, ledger, melt, given_back=1 if is_uncut else 0):
        raise refusal
    return True


def added(spec: Spec, ledger: Ledger, alloy: Candidate) -> events.AlloyAdded:
    """The event that orders an alloy which a person chose. Refuses one that the campaign has."""
    if same := [record for record in ledger.like(alloy) if record.treatment == alloy.treatment]:
        raise Refusal(f"That alloy is {same[0].id}. To have it made again, use `remake`.")
    sample = own_sample(spec, ledger, alloy, "added by a person")
    starts_a_melt = spec.melts and sample.melt not in ledger.melts
    earlier = cutting.melts_of_alloy(spec, ledger, alloy) if starts_a_melt else []
    broken = _broken_rules(spec, ledger, sample)
    return events.AlloyAdded(
        [sample], [sample.id], sample, broken, earlier[0].id if earlier else ""
    )


def own_sample(
    spec: Spec, ledger: Ledger, alloy: Candidate, method: str, may_join: bool = True
) -> Sample:
    """A new sample of this alloy that a person orders, with `method` as its recorded reason.

    It joins the next batch if that is due, and otherwise the last. With `may_join`, it shares a
    melt of the same alloy that has not gone out, if there is one.
    """
    batch = _open_batch(spec, ledger)
    name = next(ledger.new_ids(spec, batch))
    sample = Sample(
        name, batch, alloy.composition, alloy.treatment, spec.awaited, SampleReasons(method=method)
    )
    if spec.melts:
        joined = cutting.melt_to_join(spec, ledger, alloy) if may_join else ""
        sample.melt = joined or next(new_melt_ids(spec, ledger, batch))
    return sample


def coupon_added(
    spec: Spec, ledger: Ledger, melt: Melt, treatment: Treatment
) -> events.CouponAdded:
    """The event that orders another coupon of a melt. Refuses a treatment that a coupon has."""
    cutting.check_settings(melt, treatment)
    coupons = _not_cancelled(spec, melt.coupons)
    if same := [record for record in coupons if record.treatment == treatment]:
        raise Refusal(
            f"That coupon is {same[0].id}. Give another treatment with --set NAME=VALUE, or use "
            "`remake --coupon` to have it made again."
        )
    batch = _open_batch(spec, ledger)
    name = next(ledger.new_ids(spec, batch))
    sample = Sample(
        name,
        batch,
        melt.composition,
        treatment,
        spec.awaited,
        SampleReasons(method="added by a person"),
    )
    sample.melt = melt.id
    return events.CouponAdded([sample], [name], sample, _broken_rules(spec, ledger, sample))


def stock_changed(
    spec: Spec, ledger: Ledger, names: Sequence[str], used_up: bool
) -> events.StockChanged:
    """The event that marks these melts as used up, or as in stock.

    A sample's name selects its melt. The coupons of a used-up melt that have not gone out are
    withdrawn.
    """
    cutting.require_melts(spec)
    named = (cutting.require_melt(spec, ledger, name) for name in names)
    melts = {melt.id: melt for melt in named}
    if not melts:
        raise Refusal("Name the melts.")
    if not used_up and (failed := [melt.id for melt in melts.values() if melt.failed]):
        command = Command("correct", ANY_FOLDER, failed[0], withdraw="status", reason=...)
        raise Refusal(
            f"The casting of {failed[0]} failed.", Remedy("If it did not, take that back", command)
        )
    awaited = [record for record in ledger.pending(spec) if used_up and record.melt in melts]
    unsent = [
        record.id
        for record in awaited
        if record.stage in (Stage.PROPOSED, Stage.APPROVED) and not record.values
    ]
    facts: list[Fact] = [MeltStock(name, used_up) for name in melts]
    facts += [Move(name, Stage.WITHDRAWN, detail="its melt is used up") for name in unsent]
    return events.StockChanged(
        facts,
        samples=[record.id for record in awaited],
        melts=[*melts],
        used_up=used_up,
        withdrawn=unsent,
        still_awaited=[record.id for record in awaited if record.id not in unsent],
    )


def _broken_rules(spec: Spec, ledger: Ledger, sample: Sample) -> list[str]:
    """A clause for each bound, constraint or stock limit that a new sample breaks."""
    broken = breaches(spec, [sample.candidate])[0]
    return broken + stock_faults(spec, ledger, sample.batch, [sample])


def _open_batch(spec: Spec, ledger: Ledger) -> int:
    """The number of the batch that a new sample joins: the next if it is due, else the last."""
    step = decide(spec, ledger)
    batch = step.batch if isinstance(step, Propose) else max(ledger.last_batch, 1)
    # Of a lost batch, more ids may be in use than were found.
    return batch + 1 if ledger.was_lost(batch) else batch
