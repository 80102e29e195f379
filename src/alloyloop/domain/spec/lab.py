"""[columns], [sheet], [tensile], [lab] and [notify]: how the campaign talks to its lab."""

import re
from enum import auto
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from alloyloop.domain.diffraction.radiation import ANODES
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.sections import Element, Keyword, Name, Number, Percent, Rate, Section
from alloyloop.domain.text import Term

AmountUnit = Annotated[Literal["at%", "wt%", "atomic fraction", "mass fraction"], Keyword]
ADDRESS = r"[A-Za-z][\w+]*://\S+"
Share = Annotated[Number, Field(ge=0, le=1)]
DecimalMark = Literal[".", ","]
ElementHeaders = Annotated[str, Field(pattern=r"\{element\}")]


class LabStatus(Term):
    """What a result file's status column says of a sample."""

    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class Columns(Section):
    """Where things are in the lab's files, if not under their usual headers."""

    id: Name | None = None
    elements: ElementHeaders | None = None
    measured: ElementHeaders | None = None
    formula: Name | None = None
    unit: AmountUnit | None = None
    balance: Element | None = None
    phase: Name | None = None
    status: Name | None = None
    statuses: dict[str, Annotated[LabStatus | Literal[""], Keyword]] = Field({})
    notes: Name | None = None
    specimen: Name | None = None
    melt: Name | None = None
    sheet: Name | None = None
    decimal: DecimalMark | None = None
    encoding: Name | None = None
    ignore: tuple[Name, ...] = ()
    """Headers that may differ between replicates, or that only look like an element or an id."""
    blank: tuple[Name, ...] = ()
    """The lab's own words for an empty cell, in columns of numbers."""
    separate: tuple[Name, ...] = ()
    """Headers in which rows without an id must agree to be one sample."""


def _long_form(value: Any) -> Any:
    return {"alloy": value} if isinstance(value, str) else value


def _as_share(value: Any) -> Any:
    return float(value) if isinstance(value, bool) else value


class Feedstock(Section):
    """A master alloy, primary metal or scrap."""

    alloy: Name
    price: Rate | None = None
    co2: Rate | None = None
    max_share: Share = 1.0
    """Of the charge's weight."""
    recycled: Annotated[Share, BeforeValidator(_as_share)] | None = None
    loss: Annotated[Number, Field(ge=0, le=90)] = 0.0
    """The percent of its weight that never reaches the ingot, such as paint or dross."""


class SheetSpec(Section):
    ingot_grams: Annotated[Number, Field(gt=0)] = 20.0
    excess: dict[Element, Percent] = Field({})
    feedstock: dict[Name, Annotated[Feedstock, BeforeValidator(_long_form)]] = Field({})
    """By the name on the jar or the bin."""
    pure: tuple[Element, ...] | None = None
    """The elements at hand as pure metal; by default all."""
    max_tramp: dict[Element, Percent] = Field({})
    """The most wt% that an ingot may carry of an element that it does not aim at."""
    smallest_grams: Annotated[Number, Field(ge=0)] = 0.01
    """The least that the lab's balance weighs well."""
    format: Annotated[Literal["csv", "xlsx"], Keyword] = "csv"


class TensileSpec(Section):
    """The size of the test pieces, for curves whose files do not give it."""

    cross_section: Annotated[Number, Field(gt=0)] | None = None
    """In mm²."""
    gauge_length: Annotated[Number, Field(gt=0)] | None = None
    """In mm."""


class XrdSpec(Section):
    """The radiation of X-ray patterns whose files do not give it."""

    anode: Element | None = None
    wavelength: Annotated[Number, Field(gt=0.05, lt=5)] | None = None
    """In Å, for a source that is no tube."""

    def _check(self) -> None:
        if self.anode and self.anode not in ANODES:
            raise Refusal(f"the anode is one of {', '.join(ANODES)}. For another, give wavelength.")
        if self.anode and self.wavelength:
            raise Refusal("give the anode or the wavelength, and not both.")


class LabSpec(Section):
    """Keys beyond these belong to the kind of lab, which checks them."""

    model_config = ConfigDict(extra="allow")

    kind: Annotated[str, Keyword] = "folder"
    inbox: Name = "inbox"
    outbox: Name = "outbox"
    path: Name | None = None

    @property
    def is_imaginary(self) -> bool:
        """Whether it answers without making anything."""
        return self.kind in ("simulated", "table")

    @property
    def is_instrument(self) -> bool:
        return not (self.is_imaginary or self.kind == "folder")


class Notify(Section):
    webhook: str | None = None
    webhook_env: str | None = None

    def _check(self) -> None:
        # Not patterns on the fields, whose message would quote an address that is a secret.
        if self.webhook is not None and not re.fullmatch(ADDRESS, self.webhook):
            raise Refusal(
                "webhook must start with http://, https:// or a scheme of apprise's, like "
                "mailtos://, and hold no spaces."
            )
        if self.webhook_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.webhook_env):
            raise Refusal("webhook_env takes the name of an environment variable, not the address.")
