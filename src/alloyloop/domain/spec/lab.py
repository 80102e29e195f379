"""[columns], [sheet], [tensile], [xrd], [lab] and [notify]: how a campaign talks to its lab."""

import re
from enum import auto
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from alloyloop.domain.diffraction.radiation import ANODES
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.sections import (
    Element,
    Keyword,
    Name,
    Number,
    Percent,
    Rate,
    SpecSection,
)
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


class Columns(SpecSection):
    """The lab's own headers and conventions, for [result files](result-files.md).

    The usual headers keep working beside those that you name here.

    ```toml
    [columns]
    id = "Probe"
    elements = "Targ_{element}"
    decimal = ","
    ```
    """

    id: Name | None = None
    """The header of the sample ids."""
    elements: ElementHeaders | None = None
    """The pattern of the headers of the aimed amounts, such as `"Targ_{element}"`."""
    measured: ElementHeaders | None = None
    """The pattern of the headers of the analysed amounts, such as `"EDS_{element}"`."""
    formula: Name | None = None
    """The header of the formulas or grades."""
    unit: AmountUnit | None = None
    """The unit of element columns and formulas that do not state their own.

    By default it is the unit of the space, if the space states one.
    """
    balance: Element | None = None
    """The element that makes up the rest. By default it is the balance of the space."""
    phase: Name | None = None
    """The header of the phase labels."""
    status: Name | None = None
    """The header of the samples' statuses."""
    statuses: dict[str, Annotated[LabStatus | Literal[""], Keyword]] = Field({})
    """What the lab's own statuses mean, such as `{ "1" = "failed", "0" = "" }`."""
    notes: Name | None = None
    """The header of the notes."""
    specimen: Name | None = None
    """The header of the specimens' names."""
    melt: Name | None = None
    """The header of the lab's names for its heats. It needs `[melts]`."""
    sheet: Name | None = None
    """The only sheet of a workbook to read. It may be hidden."""
    decimal: DecimalMark | None = None
    """The decimal mark, which settles a number such as `1,234`."""
    encoding: Name | None = None
    """The encoding of text files that are not Unicode, such as `"shift_jis"`."""
    ignore: tuple[Name, ...] = ()
    """Headers that may differ between replicates, or only look like an element, id or status."""
    blank: tuple[Name, ...] = ()
    """The lab's own words for an empty cell in a column of numbers, such as `["N"]`.

    In an element's column, an empty cell means none of that element.
    """
    separate: tuple[Name, ...] = ()
    """Headers in which rows without an id must agree to be one sample."""


def _long_form(value: Any) -> Any:
    """A feedstock's text expanded to `{"alloy": text}`; any other value unchanged."""
    return {"alloy": value} if isinstance(value, str) else value


def _as_share(value: Any) -> Any:
    """True as 1.0 and False as 0.0; any other value unchanged."""
    return float(value) if isinstance(value, bool) else value


class Feedstock(SpecSection):
    """A master alloy, primary metal or scrap that samples may be charged from.

    The table's name is the name on the jar or the bin.

    ```toml
    [sheet.feedstock.scrap]
    alloy = "Al-0.7Mg-0.8Si-0.6Fe"
    price = 1.2
    max_share = 0.8
    ```
    """

    alloy: Name
    """A grade, or a formula in the unit of the space unless it ends in `wt%` or `at%`.

    It is refused if it has over 1 wt% of an element that is in neither `space.elements` nor
    `sheet.max_tramp`.
    """
    price: Rate | None = None
    """The price of a kg. By default it is the price of its elements as pure metal."""
    co2: Rate | None = None
    """The kg of CO₂ for a kg. By default it is that of its elements as pure metal."""
    max_share: Share = 1.0
    """The largest share of a charge's weight that the material may be."""
    recycled: Annotated[Share, BeforeValidator(_as_share)] | None = None
    """The recycled share of the material. `true` means 1, and `false` means 0.

    By default it is `true` if the material's name contains "scrap" or "recycled".
    """
    loss: Annotated[Number, Field(ge=0, le=90)] = 0.0
    """The percent of its weight that never reaches the ingot, such as paint or dross."""


class SheetSpec(SpecSection):
    """The weigh-out and the format of [batch sheets](../how-to/batch-sheets.md).

    Each sample is weighed out as its cheapest charge. Only alloys that can be charged are proposed.

    ```toml
    [sheet]
    ingot_grams = 50
    excess = { Mn = 3 }
    feedstock = { NiB = "Ni-15B wt%" }
    ```
    """

    ingot_grams: Annotated[Number, Field(gt=0)] = 20.0
    """The weight of one ingot, in grams."""
    excess: dict[Element, Percent] = Field({})
    """The percent more to weigh of each element that evaporates, such as `{ Mn = 3 }`.

    It applies whichever material the element comes from. It adds to the grams and to `cost`.
    """
    feedstock: dict[Name, Annotated[Feedstock, BeforeValidator(_long_form)]] = Field({})
    """The master alloys, primary metal and scrap to charge from, by name.

    `AlB = "Al-4B"` is short for `AlB = { alloy = "Al-4B" }`.
    """
    pure: tuple[Element, ...] | None = None
    """The elements that are at hand as pure metal. By default all are."""
    max_tramp: dict[Element, Percent] = Field({})
    """The most wt% of each element that an ingot may carry without aiming at it.

    An example is `{ Pb = 0.02 }`.
    """
    smallest_grams: Annotated[Number, Field(ge=0)] = 0.01
    """The least weight that the lab's balance weighs well. A smaller amount is flagged."""
    format: Annotated[Literal["csv", "xlsx"], Keyword] = "csv"
    """The file format of the sheets. In `xlsx`, the weigh-out is on a sheet of its own."""


class TensileSpec(SpecSection):
    """The size of the test pieces, for [tensile curves](instrument-files.md) that omit it."""

    cross_section: Annotated[Number, Field(gt=0)] | None = None
    """The cross-section of a test piece, in mm²."""
    gauge_length: Annotated[Number, Field(gt=0)] | None = None
    """The gauge length of a test piece, in mm."""


class XrdSpec(SpecSection):
    """The radiation of [X-ray patterns](../how-to/x-ray.md) whose files do not give it.

    Give one of the two keys.
    """

    anode: Element | None = None
    """The element of the tube's anode, such as `"Co"`."""
    wavelength: Annotated[Number, Field(gt=0.05, lt=5)] | None = None
    """The wavelength in Å, for a source that is not a tube."""

    def _check(self) -> None:
        if self.anode and self.anode not in ANODES:
            raise Refusal(f"the anode is one of {', '.join(ANODES)}. For another, give wavelength.")
        if self.anode and self.wavelength:
            raise Refusal("give the anode or the wavelength, and not both.")


class LabSpec(SpecSection):
    """Where samples go, and where their results come from.

    Some kinds of lab have further keys, which each kind checks itself.

    ```toml
    [lab]
    kind = "table"
    path = "known_results.csv"
    ```
    """

    model_config = ConfigDict(extra="allow")

    kind: Annotated[str, Keyword] = "folder"
    """The kind of lab: one of those below, or one that an installed package adds.

    - `folder` writes sheets to the outbox, and reads results from the inbox.
    - `table` answers from a file of known results.
    - `simulated` answers from a model.
    - `madsci` drives an [instrument](../how-to/unattended.md).
    - `http` talks to a [LIMS or another service](../how-to/http-lab.md).
    """
    inbox: Name = "inbox"
    """The folder that result files are read from, with every kind of lab.

    It may be on a network share.
    """
    outbox: Name = "outbox"
    """The folder that sheets are written to. It may be on a network share."""
    path: Name | None = None
    """The file of known results of a `table` lab. By default it is the pool."""

    @property
    def is_virtual(self) -> bool:
        """Whether the lab answers without making anything, as a simulated or table lab does."""
        return self.kind in ("simulated", "table")

    @property
    def is_instrument(self) -> bool:
        """Whether the lab acts on samples with no person in between."""
        return not (self.is_virtual or self.kind == "folder")


class Notify(SpecSection):
    """Where to send [messages](../how-to/unattended.md) about the campaign: chat, mail or JSON.

    ```toml
    [notify]
    webhook_env = "LAB_WEBHOOK"
    ```
    """

    webhook: str | None = None
    """One address: an `http://` or `https://` webhook, or an apprise address like `mailtos://`.

    The history stores only a hash of it.
    """
    webhook_env: str | None = None
    """The name of an environment variable that holds the address.

    The variable may hold several addresses, with spaces between them.
    """

    def _check(self) -> None:
        # A pattern on the field would quote the address in its message, and that is a secret.
        if self.webhook is not None and not re.fullmatch(ADDRESS, self.webhook):
            raise Refusal(
                "webhook must start with http://, https:// or a scheme of apprise's, like "
                "mailtos://, and hold no spaces."
            )
        if self.webhook_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.webhook_env):
            raise Refusal("webhook_env takes the name of an environment variable, not the address.")
