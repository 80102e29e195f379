"""NIMO's two files. Both hold numbers only, and NIMO maximises every objective.

candidates.csv has a row for each candidate: its descriptors, then the objectives, blank until all
are measured. proposals.csv has `actions`, a candidate's position, and its descriptors.
"""

from typing import Any

import numpy as np

from alloyloop.domain.alloys.composition import Candidate, percent_in
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import NIMO, Move, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.states import Stage
from alloyloop.domain.results.merge import Merge
from alloyloop.domain.results.rows import Row
from alloyloop.domain.space.candidates import Candidates, inapplicable_settings
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Goal
from alloyloop.domain.views.amounts import amount_headers

NimoFile = tuple[list[str], list[dict[str, Any]]]


def candidates_file(spec: Spec, space: DesignSpace, ledger: Ledger) -> NimoFile:
    """What is minimised or aimed at goes out as a merit, under a name that says so."""
    listed = _listed(spec, space, ledger)
    names = [
        o.name if o.goal == Goal.MAXIMIZE else f"minus_{'distance_' * bool(o.window)}{o.name}"
        for o in spec.objectives
    ]
    ranking, rows = ParetoRanking(spec, ledger.in_order()), _descriptors(spec, listed)
    place = {key: row for row, key in enumerate(listed.keys.tolist())}
    keys = Candidates.of(spec, [record.sample.candidate for record in ranking.records]).keys
    for key, merits in zip(keys.tolist(), ranking.merits.tolist(), strict=True):
        if np.isfinite(merits).all():
            rows[place[key]] |= dict(zip(names, merits, strict=True))
    return [*_header(spec), *names], rows


def proposals_file(spec: Spec, space: DesignSpace, ledger: Ledger) -> NimoFile:
    listed = _listed(spec, space, ledger)
    waiting = [r for r in ledger.pending(spec) if not (spec.approval and r.stage == Stage.PROPOSED)]
    awaited = Candidates.of(spec, [record.sample.candidate for record in waiting])
    place = {key: row for row, key in enumerate(listed.keys.tolist())}
    pairs = zip(awaited.keys.tolist(), _descriptors(spec, awaited), strict=True)
    return ["actions", *_header(spec)], [{"actions": place[key]} | row for key, row in pairs]


def adopted_proposals(spec: Spec, ledger: Ledger, rows: list[Row]) -> Merge:
    """NIMO's proposals as a batch that is already out, so that its results are awaited."""
    batch, adopted = ledger.last_batch + 1, Merge()
    ids, reasons = ledger.new_ids(spec, batch), {"method": "proposed by NIMO"}
    for row in rows:
        if not row.composition:
            raise Refusal(f"Row {row.number} of NIMO's proposals gives no composition.")
        alloy = Candidate(row.composition, row.treatment)
        if not ledger.like(alloy):
            sample = Sample(
                next(ids), batch, alloy.composition, alloy.treatment, spec.awaited, reasons
            )
            ledger.add([sample])
            adopted.facts += [sample, Move(sample.id, Stage.SENT, NIMO)]
        adopted.matched[row.number] = ledger.like(alloy)[0].id
    return adopted


def _listed(spec: Spec, space: DesignSpace, ledger: Ledger) -> Candidates:
    if not space.listable:
        raise Refusal("NIMO needs every candidate listed. Make a pool with `seed downselect`.")
    tried = Candidates.of(spec, [record.sample.candidate for record in ledger.in_order()])
    return space.candidates(np.random.default_rng(0)).join(tried).distinct()


def _header(spec: Spec) -> list[str]:
    return [*amount_headers(spec.space), *(variable.name for variable in spec.process)]


def _descriptors(spec: Spec, alloys: Candidates) -> list[dict[str, Any]]:
    """The amounts, then each process variable's level, or its category's position.

    NIMO takes no blank descriptor, so a variable that does not apply is 0.
    """
    space, names = spec.space, _header(spec)
    amounts = percent_in(alloys.fractions, alloys.elements, space.shown_unit).round(6)
    order = [alloys.elements.index(name) for name in space.elements]
    settings = np.where(inapplicable_settings(spec.process, alloys.settings), 0, alloys.settings)
    table = np.hstack([amounts[:, order], settings]).tolist()
    return [{name: x for name, x in zip(names, row, strict=True) if x == x} for row in table]
