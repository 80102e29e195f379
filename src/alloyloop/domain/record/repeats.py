"""Which samples are melts of one alloy under one treatment.

A remake is a melt of its original. Other samples must have the same target composition, and be
known to be treated alike: a literature table has one composition in many states.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from alloyloop.domain.alloys.composition import same_treatment
from alloyloop.domain.quantities.settings import setting_key
from alloyloop.domain.record.conditions import could_matter
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.space.candidates import Candidates, code_of, inapplicable_settings
from alloyloop.domain.spec.campaign import Spec

_CITATION = re.compile(r"(?<![a-z])(doi|refs?|references?|citation|paper|publication)(?![a-z])")
"""Matches the header of a column of citations. Two publications never count as treated alike."""


def repeated_melts(spec: Spec, records: Sequence[Record], aims: Candidates) -> list[list[int]]:
    """For each alloy that has several samples, their indices in `records`, oldest first.

    `aims` has the target composition and the treatment of each sample.
    """
    links = [*_remakes(records), *_alike(spec, records, aims)]
    towards: dict[int, int] = {}

    def root(row: int) -> int:
        """The lowest sample index in the group that this index has been linked to."""
        while row in towards:
            row = towards[row]
        return row

    for first, second in links:
        if (first := root(first)) != (second := root(second)):
            towards[max(first, second)] = min(first, second)
    alloys = defaultdict(list)
    for row in {row for link in links for row in link}:
        alloys[root(row)].append(row)

    def age(row: int) -> tuple[int, int, str]:
        """A key that sorts older samples first."""
        sample = records[row].sample
        return sample.event, len(sample.id), sample.id

    return [sorted(rows, key=age) for rows in alloys.values()]


def _remakes(records: Sequence[Record]) -> Iterator[tuple[int, int]]:
    """Yields the indices in `records` of each (original, remake) pair with the same treatment."""
    if not (remakes := [row for row, record in enumerate(records) if record.sample.remake_of]):
        return
    places = {record.id: row for row, record in enumerate(records)}
    # Two remakes of a sample belong together even if that sample is not among the records.
    for row in remakes:
        original = places.setdefault(records[row].sample.remake_of or "", row)
        if original != row and same_treatment(records[row].treatment, records[original].treatment):
            yield original, row


def _alike(spec: Spec, records: Sequence[Record], aims: Candidates) -> Iterator[tuple[int, int]]:
    """Yields pairs of indices in `records` of samples with the same composition and conditions.

    The conditions are the `[[process]]` settings, and all other columns that could matter.
    """
    tells_apart, cell_key = cache(partial(_tells_apart, spec)), cache(setting_key)
    states: dict[int, dict[Hashable, int]] = defaultdict(dict)
    untested = []
    for row, key in _recurring(spec, aims):
        conditions = _conditions(records[row], tells_apart, cell_key)
        if not conditions and not any(map(records[row].values.get, spec.results)):
            untested.append((row, key))
        elif (first := states[key].setdefault(conditions, row)) != row:
            yield first, row
    # A failed casting was never tested, so it has no conditions to state.
    for row, key in untested:
        known = states[key]
        first = next(iter(known.values())) if len(known) == 1 else known.setdefault((), row)
        if first != row:
            yield first, row


def _recurring(spec: Spec, aims: Candidates) -> Iterator[tuple[int, int]]:
    """(Index in `aims`, group number) for each sample that has another's composition and treatment.

    Equal samples have the same group number. One with an unstated process variable is left out.
    """
    settings, idle = aims.settings.copy(), inapplicable_settings(spec.process, aims.settings)
    for column, variable in enumerate(spec.process):
        if len(variable.levels) == 1:
            blank = np.isnan(settings[:, column]) & ~idle[:, column]
            settings[blank, column] = code_of(variable, variable.levels[0])
    stated = np.flatnonzero((idle | ~np.isnan(settings)).all(axis=1))
    keys = replace(aims, settings=settings).keys[stated]
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    recurs = counts[places] > 1
    return zip(stated[recurs].tolist(), places[recurs].tolist(), strict=True)


def _tells_apart(spec: Spec, header: str) -> bool:
    """Whether samples that differ in the column with this header are different alloys or states."""
    return could_matter(spec, header) or bool(_CITATION.search(header.lower()))


def _conditions(
    record: Record, tells_apart: Callable[[str], bool], cell_key: Callable[[str], Hashable]
) -> Hashable:
    """A key that is equal for samples with the same conditions in columns outside [[process]].

    `tells_apart` picks those columns by header, and `cell_key` makes their cells comparable.
    """
    stated = {
        (header.lower(), key)
        for details in record.texts("details")
        for header, cell in json.loads(details).items()
        if tells_apart(header) and (key := cell_key(cell)) != ""
    }
    return frozenset(stated) or ()
