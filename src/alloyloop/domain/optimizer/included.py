"""The incumbent and the alloys of [seeding] include, and the treatments that they get."""

from dataclasses import replace

import numpy as np

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.space.candidates import Candidates, without_inapplicable
from alloyloop.domain.space.rules import Rules, violation
from alloyloop.domain.spec.usual_treatment import usual_treatment


def included_alloys(models: FittedModels, most: int, untried: Candidates) -> Candidates:
    """The incumbent and then the alloys of `[seeding] include`, if untried: at most `most`."""
    incumbent = unmade_incumbent(models)
    return incumbent.join(_seeding_includes(models, most, untried, incumbent)).take(slice(most))


def unmade_incumbent(models: FittedModels) -> Candidates:
    """The spec's alloy to beat as one candidate, or no candidate if it has been tried already.

    It is returned even if it breaks the spec's rules. A lab of the kind "table" must list it in its
    pool.
    """
    spec, data = models.spec, models.data
    alloy = None if data.ranking.incumbent_rows else spec.incumbent_alloy
    alloys = Candidates.of(spec, [alloy] if alloy else [])
    if len(alloys) and spec.lab.kind == "table" and spec.space.pool:
        # A table has no answer for an alloy that it does not list.
        pool = models.problem.space.candidates(np.random.default_rng(0))
        alloys = pool.take([row for row in models.space.find(alloys, pool).tolist() if row >= 0])
    return alloys.without(data.tried)


def _seeding_includes(
    models: FittedModels, most: int, untried: Candidates, incumbent: Candidates
) -> Candidates:
    """At most `most` alloys of `[seeding] include` that have not been tried, with treatments.

    A grade gets its usual treatment. Any other variable gets its first level or the middle of its
    range. Both hold as far as the rules allow.
    """
    spec, space, tried = models.spec, models.space, models.data.tried.join(incumbent)
    default = {v.name: v.proposable[len(v.proposable) // 2 if v.range else 0] for v in spec.process}
    written = [spec.space.read(text) for text in spec.seeding.include]
    usual = [usual_treatment(spec.process, entry) for entry in written]
    pairs = zip(written, usual, strict=True)
    alloys = Candidates.of(
        spec, [Candidate(entry.composition, default | treatment) for entry, treatment in pairs]
    )
    firsts = np.sort(np.unique(alloys.keys, return_index=True)[1])
    rows = firsts[space.find(alloys.take(firsts), tried.untreated()) < 0][:most]
    alloys = alloys.take(rows)
    for position, row in enumerate(rows if len(untried) else ()):
        kept = np.array([v.name in usual[row] and not v.per_batch for v in spec.process], bool)
        alloy = alloys.take([position])
        alloys.settings[position] = _nearest_allowed(alloy, kept, untried, space.rules)
    return space.as_listed(alloys).without(tried)


def _nearest_allowed(alloy: Candidates, kept: Bools, untried: Candidates, rules: Rules) -> Floats:
    """The allowed settings that are nearest to those of one alloy: (variables,).

    They are sought among the settings of `untried`, with and without the alloy's own values in the
    `kept` columns.
    """
    settings = untried.settings
    if kept.any():
        mixed = without_inapplicable(alloy.variables, np.where(kept, alloy.settings, settings))
        settings = np.vstack([mixed[(np.isnan(mixed) == np.isnan(settings)).all(axis=1)], settings])
    fractions = np.repeat(alloy.fractions, len(settings), axis=0)
    treated = replace(alloy, fractions=fractions, settings=settings)
    gaps = np.abs(treated.treatment_inputs() - alloy.treatment_inputs()[0]).sum(axis=1)
    excess = violation(rules.of_settings(settings), len(settings))
    excess += violation(rules.of_both(treated), len(settings))
    return settings[np.lexsort([gaps, excess > 0])[0]]
