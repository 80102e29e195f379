"""[seeding], [optimizer] and [stopping]: how the space is searched."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.lab import AmountUnit, DecimalMark, ElementHeaders
from alloyloop.domain.spec.sections import Count, Element, Keyword, Name, Number, Section


class Seeding(Section):
    strategy: Annotated[str, Keyword] = "auto"
    include: tuple[str, ...] = ()
    features: dict[Name, Annotated[Number, Field(gt=0)]] = Field({})
    entropy_threshold: Annotated[Number, Field(gt=0)] = 1.3862943611198906


class EarlierSource(Section):
    """An earlier table. The keys after `where` are those of [columns], for this file."""

    path: Name
    columns: dict[Name, Name] = Field({})
    """By the name of a property, variable or condition of ours, its header there, or "none"."""
    where: dict[Name, Number | Name] = Field({})
    """By its own headers, what a row must say to be read."""
    formula: Name | None = None
    elements: ElementHeaders | None = None
    unit: AmountUnit | None = None
    balance: Element | None = None
    sheet: Name | None = None
    decimal: DecimalMark | None = None
    encoding: Name | None = None
    ignore: tuple[Name, ...] = ()

    @property
    def layout(self) -> dict[str, Any]:
        """The keys of [columns] that it states."""
        return self.model_dump(exclude_defaults=True, exclude={"path", "columns", "where"})

    def line(self, keys: str) -> str:
        """The line of campaign.toml that gives it these keys."""
        return f"  earlier = [{{ path = {_quoted(self.path)}, {keys} }}]"

    def line_for_column(self, name: str, header: str) -> str:
        key = name if name.isascii() and name.isidentifier() else _quoted(name)
        return self.line(f"columns = {{ {key} = {_quoted(header)} }}")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _sources(value: Any) -> Any:
    entries = value if isinstance(value, list | tuple) else [value]
    return [{"path": one} if isinstance(one, str) else one for one in entries]


class Optimizer(Section):
    policy: Annotated[str, Keyword] = "auto"
    earlier: Annotated[tuple[EarlierSource, ...], BeforeValidator(_sources)] = ()

    @property
    def earlier_by_role(self) -> dict[str, EarlierSource]:
        """The roles under which their files are stored: earlier, earlier #2, and so on."""
        return {"earlier" + f" #{n + 1}" * bool(n): one for n, one in enumerate(self.earlier)}

    def _check(self) -> None:
        for n, one in enumerate(self.earlier):
            if one in self.earlier[:n]:
                raise Refusal(f'earlier lists "{one.path}" twice.')


class Stopping(Section):
    max_samples: Count | None = None
    goal: dict[Name, Number] = Field({})
    stall_batches: Count | None = None
