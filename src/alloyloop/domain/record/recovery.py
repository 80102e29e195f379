"""Samples that are known outside the database, and how the record takes them back."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from alloyloop.domain.alloys.composition import largest_gap, same_treatment
from alloyloop.domain.record.facts import (
    IMPORTED,
    Alias,
    Fact,
    Move,
    Resumption,
    Retirement,
    Sample,
)
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.states import Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, listed

WITNESSED_STAGES = (Stage.APPROVED, Stage.REJECTED, Stage.CANCELLED, Stage.PREPARED)
_SHEET_DIGITS = 1e-3
"""In at%: a spreadsheet that saves a sheet again may drop the last digits."""


@dataclass
class Witness:
    """What one source says that the campaign has done."""

    source: str = ""
    samples: list[Sample] = field(default_factory=list)
    aliases: list[Alias] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    """Further ids that are in use, for alloys that it cannot tell."""


def lost_ids(ledger: Ledger, witness: Witness) -> list[str]:
    """Those that the ledger lacks, has for another alloy, or does not know to have gone out."""

    def has_left(name: str) -> bool:
        return bool((record := ledger.named(name)) and _has_left(record))

    lost = [
        sample.id
        for sample in witness.samples
        if not ((record := ledger.named(sample.id)) and _is_same(record, sample))
    ]
    sent = [move.sample for move in witness.moves if move.stage == Stage.PREPARED]
    lost += [name for name in (*sent, *witness.ids) if not has_left(name)]
    return [name for name in dict.fromkeys(lost) if not _is_written_off(ledger, name)]


def of_lost_batches(ledger: Ledger, unissued: Iterable[str]) -> list[str]:
    """Which of one file's ids show that the ledger has lost a batch. A lone id from further ahead
    than the next batch is more likely a slip."""
    batches = {name: parts.batch for name in unissued if (parts := id_parts(name))}
    counts = Counter(batches.values())
    return [
        name
        for name, batch in batches.items()
        if batch == ledger.last_batch + 1 or (batch > ledger.last_batch and counts[batch] > 1)
    ]


def resumed(
    spec: Spec, ledger: Ledger, witnesses: Sequence[Witness], taken_prefixes: Collection[str]
) -> tuple[str, list[Fact]]:
    """The summary and facts that lift a hold. An earlier witness is believed before a later."""
    lost = dict.fromkeys(name for witness in witnesses for name in lost_ids(ledger, witness))
    facts: list[Fact] = []
    retired, last_batch = {}, ledger.last_batch
    for witness in witnesses:
        for fact in _taken_back(spec, ledger, witness):
            if isinstance(fact, Retirement):
                retired[fact.id] = fact
            else:
                ledger.add([fact])
                facts.append(fact)
    facts += _sent(ledger, lost)
    for name in (name for witness in witnesses for name in lost_ids(ledger, witness)):
        retired.setdefault(name, Retirement(name))
    unsent = (r for r in ledger.pending(spec) if r.id in retired and not _has_left(r))
    facts += [Move(r.id, Stage.CANCELLED, detail="its id is in use elsewhere") for r in unsent]
    own = [parts for name in lost if (parts := id_parts(name))]
    prefix = own[-1].prefix if own and not ledger.resumptions else ledger.prefix(spec)
    prefixes = (prefix + (str(n) if n > 1 else "") for n in count(1))
    free = next(one for one in prefixes if one not in taken_prefixes)
    batches = {fact.batch for fact in facts if isinstance(fact, Sample)}
    batches |= {parts.batch for parts in own}
    batches |= {*range(last_batch + 1, max(batches, default=0))}
    back = sum(name not in retired for name in lost)
    said = [f"{counted(back, 'sample')} taken back"] * bool(back)
    said += [f"{counted(len(retired), 'id')} retired ({listed(retired)})"] * bool(retired)
    said += [f"new ids start with {free}"] * (free != prefix)
    facts += [*retired.values(), Resumption(free, sorted(batches - {IMPORTED}))]
    return "resumed" + f": {'; '.join(said)}" * bool(said), facts


def _taken_back(spec: Spec, ledger: Ledger, witness: Witness) -> Iterator[Fact]:
    """Each fact is judged against a ledger that has the ones before it."""
    others = set()
    for sample in witness.samples:
        record = ledger.named(sample.id)
        if not record and _fits(spec, sample):
            yield replace(sample, reasons={"method": f"taken back from {witness.source}"})
        elif not (record and _is_same(record, sample)):
            others.add(sample.id)
            yield from [] if ledger.is_retired(sample.id) else [Retirement(sample.id)]
    for alias in witness.aliases:
        bearer = ledger.records.get(alias.sample)
        if bearer and bearer.id not in others and alias.name not in bearer.aliases:
            yield replace(alias)
    for move in witness.moves:
        if (record := ledger.records.get(move.sample)) and move.sample not in others:
            known = {(one.stage, one.handle) for one in record.moves}
            if (move.stage, move.handle) not in known:
                yield replace(move)


def _sent(ledger: Ledger, lost: Iterable[str]) -> list[Move]:
    """What was ready to go may have gone, so it is not started again."""
    records = (record for name in lost if (record := ledger.named(name)))
    moves = [replace(r.moves[-1], stage=Stage.SENT) for r in records if r.stage == Stage.PREPARED]
    ledger.add(moves)
    return moves


def _is_written_off(ledger: Ledger, name: str) -> bool:
    """A retired id of a batch that is still to come leaves the rest of that batch in doubt."""
    parts = id_parts(name)
    return ledger.is_retired(name) and not (parts and parts.batch > ledger.last_batch)


def _has_left(record: Record) -> bool:
    last = [move.stage for move in record.moves if move.lab][-1:]
    return record.sample.batch == IMPORTED or last not in ([], [Stage.APPROVED])


def _is_same(record: Record, sample: Sample) -> bool:
    gap = largest_gap(record.sample.composition, sample.composition)
    return gap <= _SHEET_DIGITS and same_treatment(record.treatment, sample.treatment)


def _fits(spec: Spec, sample: Sample) -> bool:
    """Whether the spec in force can describe it."""
    variables = {variable.name: variable for variable in spec.process}
    return sample.composition.keys() <= {*spec.space.elements} and all(
        name in variables
        and (value in variables[name].levels if isinstance(value, str) else variables[name].numeric)
        for name, value in sample.treatment.items()
    )
