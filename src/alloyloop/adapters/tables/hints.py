"""What a caller knows of a table before it is read."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Property


@dataclass(frozen=True)
class Hints:
    """What a caller knows about a table, and which properties and variables it wants from it."""

    columns: Columns = field(default_factory=Columns)
    """The keys of [columns] that apply to this table."""
    elements: tuple[str, ...] = ()
    """The symbols that are certainly elements when they head a column."""
    is_ours: bool = False
    """Whether it is a campaign's own table, whose bare amounts are at% by default."""
    properties: tuple[Property, ...] = ()
    variables: tuple[Variable, ...] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    """By the name of a property, variable or condition, its header in this table, or "none"."""
    by_meaning: bool = False
    """Whether another lab's name for a property or variable will do, like `HV` for hardness."""
    may_guess: bool = False
    """Whether a likely reading may be chosen, because a person will check it."""
    has_melts: bool = False
    """Whether a column may name the melt that each row's sample was cut from."""

    @classmethod
    def of(cls, spec: Spec, results: bool = True) -> Self:
        """The hints for a campaign's own tables. Without `results`, no property is looked for."""
        properties = tuple(spec.measured.values()) if results else ()
        hints = cls(spec.columns, spec.space.elements, True, properties, spec.process)
        return replace(hints, has_melts=bool(spec.melts and results))

    @property
    def digest(self) -> str:
        """A short hash of the hints, which changes when the same table could get another schema."""
        keys = {"name", "column", "sd_column", "unit", "where"}
        named = [wanted.model_dump(include=keys) for wanted in (*self.properties, *self.variables)]
        stated = self.columns.model_dump(exclude_defaults=True)
        are_numeric = [variable.numeric for variable in self.variables]
        facts = (stated, sorted(self.elements), self.is_ours, named, are_numeric, self.headers)
        levels = "".join(
            repr((measured.name, measured.levels))
            for measured in self.properties
            if measured.levels
        )
        melts = "melts" if self.has_melts else ""
        return hashlib.sha256((repr(facts) + levels + melts).encode()).hexdigest()[:16]
