"""A lab that answers from a file of known results."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.labs.protocol import Outcome
from alloyloop.adapters.labs.settings import NoSettings, lab_settings
from alloyloop.adapters.tables.campaign_tables import known_results
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import AlloyKey, Candidate, alloy_key, same_treatment
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Measurement, Sample
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.results.rows import Row
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.views.normalised_hypervolume import KnownResults


class TableLab:
    """A lab that makes nothing, and looks each sample up in a file of known results."""

    def __init__(self, spec: Spec, folder: Path, content: bytes | None = None) -> None:
        """Checks the settings. `content` replaces the file on a machine that does not have it."""
        lab_settings(NoSettings, spec)
        name = spec.lab.path or spec.space.pool
        if not name:
            cause = 'a table lab needs path = "FILE", the file of known results.'
            raise Refusal(cause, place=Place("lab"))
        self._spec, self._name, self._path, self._content = spec, name, folder / name, content

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """Maps each sample's id to the handle `batch N`. Refuses a sample that the table lacks."""
        for sample in samples:
            self._rows_for(sample.candidate)
        return {sample.id: f"batch {sample.batch}" for sample in samples}

    def start(self, handle: str, samples: Sequence[Sample]) -> None:
        """Does nothing, since `poll` looks the results up."""

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """An outcome for each sample, with each of its rows in the table as a replicate."""
        outcomes = []
        for sample in samples:
            rows = self._rows_for(sample.candidate)
            source = f"{Path(self._name).name}, row {', '.join(str(row.number) for row in rows)}"
            results = [_results(self._spec, row) for row in rows]
            given = {name for replicate in results for name in replicate}
            if "status" not in given and not given >= {*sample.awaited}:
                results[0]["status"] = LabStatus.DONE  # The table has no more to give.
            outcomes.append(Outcome(sample.id, results, source))
        return outcomes

    def answers(self, alloys: Candidates) -> KnownResults:
        """The table's mean value of each property for these alloys, and which are feasible."""
        spec, records = self._spec, []
        for position in range(len(alloys)):
            alloy = alloys.candidate(position)
            records.append(record := Record(Sample("", 0, alloy.composition, alloy.treatment)))
            for value in (value for row in self._rows_for(alloy) for value in row.values):
                known = Measurement(0, "", value.property, value.number, value.text)
                record.values.setdefault(value.property, []).append(known)
        values = {name: np.array([r.mean(name) for r in records], float) for name in spec.measured}
        return KnownResults(
            values, np.array([record.is_feasible(spec) for record in records], dtype=bool)
        )

    def _rows_for(self, candidate: Candidate) -> list[Row]:
        """The table's rows for an alloy and its treatment. Refuses if there are none."""
        alike = self._rows.get(alloy_key(candidate.composition), [])
        if rows := [row for row in alike if same_treatment(row.treatment, candidate.treatment)]:
            return rows
        raise Refusal(
            f"{self._name} has no row for {self._spec.space.label(candidate)}. To propose "
            f'only what it lists, set pool = "{self._name}" under [space].'
        )

    @property
    def content(self) -> bytes:
        """The bytes of the file of known results."""
        return read_bytes(self._path, self._name) if self._content is None else self._content

    @cached_property
    def _rows(self) -> dict[AlloyKey, list[Row]]:
        """The table's rows, grouped by composition."""
        rows = defaultdict(list)
        for row in known_results(self.content, self._name, self._spec):
            rows[alloy_key(row.composition or {})].append(row)
        return rows


def _results(spec: Spec, row: Row) -> dict[str, Any]:
    """A row of known results as a lab would report it: cells by the headers of a result file."""
    results: dict[str, Any] = {}
    for value in row.values:
        if value.property == "composition":
            amounts = json.loads(value.text).items()
            results |= {f"measured_{name} ({value.unit})": amount for name, amount in amounts}
        elif value.number is not None:
            results[value.property] = spec.cell(value.property, value.number, value.bound)
        elif value.property != "details":
            results[value.property] = value.text
    return results
