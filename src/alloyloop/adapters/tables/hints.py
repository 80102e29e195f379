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
    columns: Columns = field(default_factory=Columns)
    elements: tuple[str, ...] = ()
    """Headers that are surely elements."""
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
        """The hints for a campaign's own tables. Without `results`, no property is sought."""
        properties = tuple(spec.measured.values()) if results else ()
        hints = cls(spec.columns, spec.space.elements, True, properties, spec.process)
        return replace(hints, has_melts=bool(spec.melts and results))

    @property
    def digest(self) -> str:
        """Changes whenever the same table could get another schema."""
        reading = {"name", "column", "sd_column", "unit", "where"}
        named = [one.model_dump(include=reading) for one in (*self.properties, *self.variables)]
        stated = self.columns.model_dump(exclude_defaults=True)
        kinds = [one.numeric for one in self.variables]
        facts = (stated, sorted(self.elements), self.is_ours, named, kinds, self.headers)
        levels = "".join(repr((one.name, one.levels)) for one in self.properties if one.levels)
        melts = "melts" if self.has_melts else ""
        return hashlib.sha256((repr(facts) + levels + melts).encode()).hexdigest()[:16]
