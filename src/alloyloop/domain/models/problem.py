"""A spec together with the files that it names."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.expressions.tree import Expression
from alloyloop.domain.models.earlier import EarlierTable
from alloyloop.domain.models.estimates import Estimate, earlier_estimate, shipped_estimate
from alloyloop.domain.models.phase.prior import PhasePrior
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.models.shipped_knowledge import AppliedPredictor, in_recorded_units
from alloyloop.domain.record.facts import PoolValue
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.space.allowance import RuleCompliance
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.space.rules import constrained_columns
from alloyloop.domain.spec.campaign import Spec

_DECADES = (-3, 7)
"""The powers of ten between which a measured value is likely to lie."""


@dataclass(frozen=True)
class Problem:
    """A campaign's spec with its design space and prior knowledge, but without its results."""

    spec: Spec
    space: DesignSpace
    prior: PhasePrior | None = None
    """The prior probability of the wanted phases, if a phase model covers them."""
    earlier: tuple[EarlierTable, ...] = ()
    """Other labs' and campaigns' tables, which are prior knowledge and never measurements."""
    literature: Mapping[str, AppliedPredictor] = field(default_factory=dict)
    """The shipped law or fitted model of each measured property that starts from one."""
    settings: Settings = DEFAULTS

    @cached_property
    def outside_estimates(self) -> dict[str, list[Estimate]]:
        """By measured property, the estimates from the earlier tables and then the literature."""
        estimates = {}
        for name, measured in self.spec.measured.items():
            tables = [
                table for table in self.earlier if np.isfinite(table.values.get(name, [])).any()
            ]
            estimates[name] = [
                earlier_estimate(table, name, self.space, measured.signed, self.settings)
                for table in tables
            ]
            if name in self.literature:
                estimates[name].append(shipped_estimate(self.literature[name], self.space))
        return estimates

    def in_units(self, units: Mapping[str, str]) -> Self:
        """The problem with its built-in laws and models converted to `units`, given by property.

        These are the units in which the results were recorded.
        """
        literature = in_recorded_units(self.spec, self.literature, units)
        is_same = all(literature.get(name) is applied for name, applied in self.literature.items())
        return self if is_same else replace(self, literature=literature)

    def feature(self, name: str, alloys: Candidates) -> Floats:
        """Each alloy's value of a computed quantity or a pool column; NaN where it is not known."""
        if name.lower() in QUANTITIES:
            return self.space.rules.quantity(name.lower(), self.space.rules.amounts(alloys))
        return self.space.column(name, alloys)

    def computed(self, name: str, alloys: Candidates, measured: Mapping[str, Floats]) -> Floats:
        """Each alloy's value of a computed objective or limit, from these measured properties.

        It is NaN where it is not known.
        """
        column = partial(self.space.column, alloys=alloys)
        return self.space.rules.formula(self.spec.computed[name], alloys, column)(measured)

    def probed(self, formula: Expression) -> Floats:
        """A formula's value for each alloy of `space.survey`, with random property values.

        Their sizes range from 1e-3 to 1e7. The result shows whether the formula is ever finite, or
        ever negative.
        """
        alloys, rng, measured = self.space.survey, np.random.default_rng(0), {}
        for name, described in self.spec.measured.items():
            signs = rng.choice([-1, 1] if described.signed else [1], len(alloys))
            measured[name] = signs * 10 ** rng.uniform(*_DECADES, len(alloys))
        column = partial(self.space.column, alloys=alloys)
        return self.space.rules.formula(formula, alloys, column)(measured)

    def allowed(self, alloys: Candidates) -> Bools:
        """Whether each alloy meets the current spec's rules, which may be newer than its order."""
        return RuleCompliance(
            self.spec, alloys, lambda name: self.space.column(name, alloys)
        ).allowed

    def pool_values(self, records: Collection[Record]) -> list[PoolValue]:
        """The `PoolValue` facts to store for these samples: their new or changed pool-file values.

        Only the pool columns that objectives and constraints use are recorded.
        """
        alloys, facts = (
            Candidates.of(self.spec, [record.sample.candidate for record in records]),
            [],
        )
        constrained = constrained_columns(self.spec)
        for name in dict.fromkeys([*self.spec.computed_columns, *constrained]):
            for record, value in zip(
                records, self.space.column(name, alloys).tolist(), strict=True
            ):
                number = None if np.isnan(value) else value
                # A blank fails a constraint, so it is recorded too.
                first_time = name in constrained and name not in record.listed
                if first_time or record.listed.get(name) != number:
                    facts.append(PoolValue(record.id, name, number))
        return facts
