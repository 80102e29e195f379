"""A campaign's state: its facts, gathered by sample."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from statistics import fmean

from alloyloop.domain import facts
from alloyloop.domain.composition import (
    AlloyKey,
    Candidate,
    Composition,
    Treatment,
    alloy_key,
    formula,
    from_weights,
    normalised,
    same_treatment,
)
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.facts import IMPORTED, Fact, Measurement, Move, Sample
from alloyloop.domain.phases import phase_name
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import fold


@lru_cache(maxsize=4096)
def id_key(name: str) -> str:
    """The form in which the names of samples and specimens are compared.

    `S 1` is `s1`, and `007` is the `7` that a spreadsheet makes of it; but `S1_1` is not `S11`.
    """
    key = fold(re.sub(r"[‐-―−]|(?<=\d)[\s_]+(?=\d)", "-", name))
    return key.lstrip("0") or "0" if key.isdecimal() else key


def phase_key(label: str, spec: Spec) -> str | None:
    """The form in which phase labels are compared."""
    return phase_name(label, spec.feasibility.labels) if spec.feasibility else fold(label)


@dataclass(slots=True)
class Record:
    """Everything that is known of one sample."""

    sample: Sample
    aliases: list[str] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    values: dict[str, list[Measurement]] = field(default_factory=dict)
    retracted: list[Measurement] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.sample.id

    @property
    def stage(self) -> str:
        """The last move's, except that nothing the lab says undoes a person's no."""
        stages = ["proposed", *(move.stage for move in self.moves)]
        return next((stage for stage in stages if stage in ("cancelled", "rejected")), stages[-1])

    def numbers(self, name: str) -> list[float]:
        return [m.number for m in self.values.get(name, ()) if m.number is not None]

    def texts(self, name: str) -> list[str]:
        return list(dict.fromkeys(m.text for m in self.values.get(name, ())))

    def mean(self, name: str) -> float | None:
        numbers = self.numbers(name)
        return (numbers[0] if len(set(numbers)) == 1 else fmean(numbers)) if numbers else None

    def phase(self, spec: Spec) -> str:
        """Its labels as the lab wrote them, with one spelling of each."""
        labels = {phase_key(label, spec): label for label in self.texts("phase")[::-1]}
        return "; ".join(reversed(labels.values()))

    @property
    def details(self) -> dict[str, str]:
        """The latest entry in each column that the campaign does not read."""
        return {k: v for text in self.texts("details") for k, v in json.loads(text).items()}

    @property
    def measured_composition(self) -> Composition | None:
        total: dict[str, float] = defaultdict(float)
        for reading in self.values.get("composition", ()):
            convert = from_weights if reading.unit == "wt%" else normalised
            for name, amount in convert(json.loads(reading.text)).items():
                total[name] += amount
        return normalised(total) if total else None

    @property
    def treatment(self) -> Treatment:
        """As ordered or first imported, with whatever files have stated of it since."""
        stated = {k: v for text in self.texts("treatment") for k, v in json.loads(text).items()}
        return stated | self.sample.treatment

    @property
    def as_made(self) -> Candidate:
        return Candidate(self.measured_composition or self.sample.composition, self.treatment)

    def spreads_of(
        self, values: Iterable[Measurement], whole_row: bool = False
    ) -> list[Measurement]:
        """The deviations that were written in the same cells as these values, or the same rows."""
        cells = {
            (f"{m.property}_sd", m.event, m.file, m.row)
            for m in values
            if whole_row or re.search(r"±|\d ?\+", m.text)
        }
        spreads = (
            m for name in sorted({cell[0] for cell in cells}) for m in self.values.get(name, ())
        )
        return [m for m in spreads if (m.property, m.event, m.file, m.row) in cells]

    def measured_formula(self, spec: Spec) -> str | None:
        rounded = {name: round(x, 1) for name, x in (self.measured_composition or {}).items()}
        return formula(rounded, spec.space.elements) or None

    def has_wanted_phase(self, spec: Spec) -> bool | None:
        """None without a label, or where the campaign ignores phase."""
        if not (rules := spec.feasibility):
            return None
        names = set(filter(None, (phase_name(text, rules.labels) for text in self.texts("phase"))))
        return names <= rules.wanted if names else None

    def sound(self, spec: Spec) -> bool:
        """Neither failed nor known to have the wrong phase."""
        return "failed" not in self.texts("status") and self.has_wanted_phase(spec) is not False

    def missing(self, spec: Spec) -> list[str]:
        asked = self.sample.awaited
        return [name for name in spec.awaited if name in asked and not self.values.get(name)]

    def status(self, spec: Spec) -> str:
        """pending, measured, failed or cancelled."""
        said = self.texts("status")
        if "failed" in said:
            return "failed"
        complete = not self.missing(spec) or self.has_wanted_phase(spec) is False
        called_off = "cancelled" in said or self.stage in ("cancelled", "rejected")
        if called_off and not (complete and any(map(self.values.get, spec.awaited))):
            return "cancelled"
        return "measured" if complete or "done" in said else "pending"


class Ledger:
    def __init__(self, known: Iterable[Fact] = (), head: int = 0) -> None:
        self.head = head
        """The number of the last event that these facts include."""
        self.specs: list[facts.SpecVersion] = []
        self.proposals: list[facts.Proposal] = []
        self.records: dict[str, Record] = {}
        self.measurements: dict[int, Measurement] = {}
        self.retractions: list[facts.Retraction] = []
        self.intakes: list[facts.Intake] = []
        self.notices: dict[str, str] = {}
        self.closure: facts.Closure | None = None
        self.last_batch = 0
        self._by_name: dict[str, Record] = {}
        self._by_alloy: dict[AlloyKey, list[Record]] = defaultdict(list)
        self.add(known)

    def add(self, known: Iterable[Fact]) -> None:
        for fact in known:
            match fact:
                case Measurement():
                    self.measurements[fact.id] = fact
                    self.records[fact.sample].values.setdefault(fact.property, []).append(fact)
                case Sample():
                    self.records[fact.id] = self._by_name[id_key(fact.id)] = record = Record(fact)
                    self._by_alloy[alloy_key(fact.composition)].append(record)
                    self.last_batch = max(self.last_batch, fact.batch)
                case facts.Alias():
                    self._by_name[id_key(fact.name)] = self.records[fact.sample]
                    self.records[fact.sample].aliases.append(fact.name)
                case Move():
                    self.records[fact.sample].moves.append(fact)
                case facts.Retraction():
                    self.retractions.append(fact)
                    gone = self.measurements[fact.measurement]
                    self.records[gone.sample].values[gone.property].remove(gone)
                    self.records[gone.sample].retracted.append(gone)
                case facts.SpecVersion():
                    self.specs.append(fact)
                case facts.Proposal():
                    self.proposals.append(fact)
                case facts.Intake():
                    self.intakes.append(fact)
                case facts.Notice():
                    self.notices[fact.topic] = fact.message
                case facts.Closure():
                    self.closure = fact

    def in_order(self) -> list[Record]:
        def natural(record: Record) -> str:
            return re.sub(r"\d+", lambda digits: digits[0].zfill(8), record.id)

        return sorted(self.records.values(), key=natural)

    def live(self) -> Iterator[Measurement]:
        """Every measurement that has not been retracted."""
        return (
            m for record in self.records.values() for same in record.values.values() for m in same
        )

    def batch(self, number: int) -> list[Record]:
        return [record for record in self.records.values() if record.sample.batch == number]

    def pending(self, spec: Spec) -> list[Record]:
        asked = (record for record in self.records.values() if record.sample.batch != IMPORTED)
        return [record for record in asked if record.status(spec) == "pending"]

    def named(self, name: str) -> Record | None:
        return self._by_name.get(id_key(name))

    def require(self, name: str) -> Record:
        if record := self.named(name):
            return record
        hint = nearest(name, list(self.records)[-2000:])
        raise Refusal(f'There is no sample "{name}" in this campaign.{hint}')

    def like(self, candidate: Candidate) -> list[Record]:
        """The samples with this target composition and treatment."""
        alike = self._by_alloy.get(alloy_key(candidate.composition), [])
        return [r for r in alike if same_treatment(r.treatment, candidate.treatment)]

    def new_ids(self, spec: Spec, batch: int) -> Iterator[str]:
        """Unused ids for a batch. A renamed campaign keeps the prefix of its first sample."""
        first = next(iter(self.records), None)
        prefix = first.partition("-")[0] if first else _prefix(spec.name)
        digits = 5 if batch == IMPORTED else 2 if spec.batch_size < 90 else 3
        ids = (f"{prefix}-{batch:03}-{position:0{digits}}" for position in count(1))
        return (name for name in ids if not self.named(name))


def _prefix(name: str) -> str:
    words = re.findall(r"[A-Z]+|\d+", name.upper())
    letters = [word for word in words if word.isalpha()]
    initials = "".join(word[0] for word in letters) if len(letters) > 1 else "".join(letters)[:3]
    return (initials[:4] or "S") + "".join(word for word in words if word.isdigit())[-4:]
