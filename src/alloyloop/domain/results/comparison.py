"""Which values of a file are new, which repeat the record, and which contradict it."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from alloyloop.domain.composition import normalised
from alloyloop.domain.errors import Refusal
from alloyloop.domain.facts import Measurement
from alloyloop.domain.ledger import Record
from alloyloop.domain.phases import phase_name
from alloyloop.domain.results.cells import text
from alloyloop.domain.results.rows import Row, Value
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import fold

Entry = tuple[Row, Value]


@dataclass(frozen=True)
class Source:
    name: str
    file: str | None = None
    """The hash of its bytes."""
    folder: str = "DIR"
    """The campaign, as the commands in messages should name it."""


@dataclass
class Comparison:
    spec: Spec
    source: Source
    supersede: bool
    cut_off: set[int]
    retracted_again: int = 0

    def compare(
        self, record: Record, name: str, entries: list[Entry]
    ) -> tuple[list[Entry], list[Measurement]]:
        """The entries to record, and the measurements that they supersede."""
        if entries and entries[0][1].number is None:
            if name == "composition":
                self._check_complete(record, entries)
            # A label repeated on each replicate's row is one statement.
            entries = list({(e[0].specimen, self._key(e[1])): e for e in entries[::-1]}.values())[
                ::-1
            ]
        recorded = record.values.get(name, [])
        if not recorded and (self.supersede or not record.retracted):
            return entries, []
        new, unmatched = self._pair_off(entries, recorded)
        unseen, _ = self._pair_off(new, [m for m in record.retracted if m.property == name])
        stale = len(new) - len(unseen)
        self.retracted_again += stale * (name != "details")
        gone = [value for value in unmatched if value.id in self.cut_off]
        # A superseded value in the file stands for the one that replaced it.
        excused = {value.id for value in [m for m in unmatched if m.replaces][:stale] + gone}
        rivals = [m for m in unmatched if m.id not in excused and self._exclusive(m)]
        specimens = {fold(row.specimen) for row, given in unseen if self._exclusive(given)}
        rivals = [m for m in rivals if "" in specimens or fold(m.specimen) in specimens]
        if rivals and not self.supersede:
            raise self._conflict(record, rivals, unseen)
        return unseen, gone + rivals

    def _pair_off(
        self, entries: list[Entry], known: Iterable[Measurement]
    ) -> tuple[list[Entry], list[Measurement]]:
        """What is left of each once equal values are paired; a blank specimen pairs with any."""
        waiting: dict[Hashable, dict[str, list[Measurement]]] = defaultdict(dict)
        for value in known:
            waiting[self._key(value)].setdefault(fold(value.specimen), []).append(value)
        # A sheet may gain a specimen column; but on its own, a second specimen is a new one.
        later = len(entries) == 1 and not re.fullmatch(
            r"|a|(.*\D)?0*1", fold(entries[0][0].specimen)
        )
        for loosely in (False,) if later else (False, True):
            left = []
            for row, given in entries:
                equal, specimen = waiting.get(self._key(given), {}), fold(row.specimen)
                if not loosely:
                    partners = equal.get(specimen)
                else:
                    partners = (
                        equal.get("") if specimen else next(filter(None, equal.values()), None)
                    )
                if partners:
                    partners.pop()
                else:
                    left.append((row, given))
            entries = left
        return entries, [m for equal in waiting.values() for same in equal.values() for m in same]

    def _key(self, value: Value | Measurement) -> Hashable:
        if value.number is not None:
            # Spreadsheets keep 15 digits, so the last ones change when a file is saved again.
            return f"{value.number + 0.0:.12g}"
        if value.property == "phase":
            rules = self.spec.feasibility
            return phase_name(value.text, rules.labels) if rules else fold(value.text)
        if value.property == "composition":
            amounts = normalised(json.loads(value.text))
            return tuple((name, round(amount, 4)) for name, amount in amounts.items())
        return value.text

    def _exclusive(self, value: Value | Measurement) -> bool:
        """Whether another value of this kind would contradict it."""
        if value.property == "status":
            return value.text != "cancelled"
        if value.property == "phase":
            return self.spec.feasibility is not None
        return value.property not in ("notes", "treatment", "details")

    def _check_complete(self, record: Record, entries: list[Entry]) -> None:
        for row, given in entries:
            if blank := record.sample.composition.keys() - json.loads(given.text).keys():
                raise Refusal(
                    f"{self.source.name}, row {row.number}: the measured {min(blank)} is blank, "
                    f"but the target of {record.id} contains it. Write 0 if none was found."
                )

    def _conflict(self, record: Record, rivals: list[Measurement], new: list[Entry]) -> Refusal:
        specimens = {"", *(fold(value.specimen) for value in rivals)}
        row, given = next(entry for entry in new if fold(entry[0].specimen) in specimens)
        folder = shlex.quote(self.source.folder)
        message = (
            f'{self.source.name}, row {row.number}, "{given.column}": {record.id} already has '
            f"{', '.join(map(_shown, rivals[:6]))}, and this file says {_shown(given)}.\n"
        )
        replicated = len(record.values[given.property]) > 1
        if (
            given.property != "composition"
            and len(rivals) == 1
            and (given.number is not None or not replicated)
        ):
            change = shlex.quote(f"{given.property}={_shown(given)}")
            change += f" --only={_shown(rivals[0])}" * replicated
            message += "If the file is right:\n"
            message += f'  alloyloop correct {folder} {record.id} {change} --reason "..."\n'
        return Refusal(
            f"{message}If it is a revised sheet:\n"
            f'  alloyloop import {folder} FILE --supersede --reason "..."\n'
            "If it is another specimen, add a specimen column, or repeat the earlier value's row. "
            "`correct` changes single values."
        )


def _shown(value: Value | Measurement) -> str:
    return value.text if value.number is None else text(value.number)
