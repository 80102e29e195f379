"""[seeding], [optimizer] and [stopping]: how the space is searched."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.lab import AmountUnit, DecimalMark, ElementHeaders
from alloyloop.domain.spec.sections import (
    Count,
    Element,
    Keyword,
    Name,
    Number,
    SpecSection,
    as_list,
)


class Seeding(SpecSection):
    """How the first batch is chosen. [The search](../explanation/search.md) has the methods.

    ```toml
    [seeding]
    include = ["AISI 4140"]
    ```
    """

    strategy: Annotated[str, Keyword] = "auto"
    """The method that chooses the first batch.

    - `auto` takes the alloys that prior knowledge favours, and then typical alloys from all parts
      of the space.
    - `random` draws alloys at random.
    - `composition` takes the medoids of the compositions.
    - `subsystem` also spreads the batch over the sets of elements.
    - `entropy` also spreads it over alloys below and above `entropy_threshold`.
    - `features` also spreads it over the `features`.
    """
    include: tuple[str, ...] = ()
    """Formulas or [grades](grades.md) that the first batch must contain.

    A grade gets its usual treatment. An alloy may lie off the grid, but it must keep the bounds and
    constraints. An alloy that the pool lists is made as listed.
    """
    features: dict[Name, Annotated[Number, Field(gt=0)]] = Field({})
    """The weight of each computed quantity or pool column for the `features` strategy.

    An example is `{ vec = 1, "Predicted SFE" = 0.5 }`.
    """
    entropy_threshold: Annotated[Number, Field(gt=0)] = 1.3862943611198906
    """The configurational entropy that divides the alloys for the `entropy` strategy.

    It is in units of R, and the default is ln 4.
    """


class EarlierSource(SpecSection):
    """A table of another lab's or campaign's alloys, which serves as prior knowledge.

    Its rows never count as samples, and its phase labels are not read.

    ```toml
    [[optimizer.earlier]]
    path = "steels.xlsx"
    columns = { hardness = "Härte" }
    unit = "wt%"
    balance = "Fe"
    ```

    The table is read by these rules:

    - Alloys are formulas, grades or element columns, and may have any elements. A whole analysis
      replaces the aimed composition.
    - A property is found by its `column` or name, by that header with another unit, or by its
      meaning, as with `HV` and `YS`. Any property may be missing or blank.
    - Values are converted to the campaign's units. If the units do not convert, the table's
      commonest unit is kept.
    - Values without a unit that no alloy could have in the campaign's unit, such as a hardness of
      500 GPa, are taken to be in the property's usual unit.
    - The campaign's process variables are converted to its units. A category that the campaign does
      not list counts as not stated.
    - Other treatments and test conditions are further inputs of the table's model. Rows are never
      merged.
    - Rows are read at the test temperature that the property's `where` asks for. Without one, only
      rows at room temperature or with no temperature are read. If there are no such rows, the
      temperature is an input.
    - A composite, an open amount, a bound such as `<5`, a code such as `-999` and an implausible
      value are skipped and counted. The table is refused if most rows are skipped.

    The campaign's `unit` and `balance` apply only to a table that could be from the same lab. Such
    a table has a property under the campaign's header, and mostly alloys of the space's elements.
    Any other table is in at%, unless it says otherwise. If the campaign is in wt%, a table with
    bare element headers needs a `unit`.
    """

    path: Name
    """The path of the table's file."""
    columns: dict[Name, Name] = Field({})
    """The table's header for each property, process variable or header in a `where`.

    `"none"` says that the table has no such column.
    """
    where: dict[Name, Number | Name] = Field({})
    """What a row must say to be read, by the table's own headers."""
    formula: Name | None = None
    """The header of the table's formulas or grades."""
    elements: ElementHeaders | None = None
    """The pattern of the table's element headers, such as `"wt_{element}"`."""
    unit: AmountUnit | None = None
    """The unit of the table's amounts, where it does not state one."""
    balance: Element | None = None
    """The element that makes up the rest in the table."""
    sheet: Name | None = None
    """The only sheet of the workbook to read."""
    decimal: DecimalMark | None = None
    """The decimal mark of the table."""
    encoding: Name | None = None
    """The encoding of a text file that is not Unicode."""
    ignore: tuple[Name, ...] = ()
    """Headers of the table to ignore."""

    @property
    def layout(self) -> dict[str, Any]:
        """The keys of this entry that say how to read its file, like `unit`, with their values.

        They are those that the entry states and that [columns] also has.
        """
        return self.model_dump(exclude_defaults=True, exclude={"path", "columns", "where"})

    def line(self, keys: str) -> str:
        """The line `earlier = [{ path = "...", KEYS }]` for this file, to show in a hint.

        `keys` is TOML text, like `unit = "wt%"`.
        """
        return f"  earlier = [{{ path = {_quoted(self.path)}, {keys} }}]"

    def line_for_column(self, name: str, header: str) -> str:
        """The `line` with `columns = { NAME = "HEADER" }`, which maps a property to its column."""
        key = name if name.isascii() and name.isidentifier() else _quoted(name)
        return self.line(f"columns = {{ {key} = {_quoted(header)} }}")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _sources(value: Any) -> Any:
    """The raw value of `earlier` as a list, with each bare path expanded to `{"path": path}`."""
    return [{"path": entry} if isinstance(entry, str) else entry for entry in as_list(value)]


class Optimizer(SpecSection):
    """How the batches after the first are chosen, and which earlier tables they draw on.

    ```toml
    [optimizer]
    earlier = ["old_campaign.csv"]
    ```
    """

    policy: Annotated[str, Keyword] = "auto"
    """The [method](../explanation/search.md) that chooses each later batch.

    - `auto` maximises the expected hypervolume improvement of fitted models.
    - `birdshot` lets an ensemble of unfitted Gaussian processes nominate the batch.
    - `random` draws alloys at random.
    """
    earlier: Annotated[tuple[EarlierSource, ...], BeforeValidator(_sources)] = ()
    """One or several [earlier tables](../how-to/prior-knowledge.md).

    A path alone is short for `{ path = "..." }`.
    """

    @property
    def earlier_by_role(self) -> dict[str, EarlierSource]:
        """The earlier tables by the key that each is stored under: "earlier", "earlier #2"."""
        return {
            "earlier" if number == 1 else f"earlier #{number}": source
            for number, source in enumerate(self.earlier, start=1)
        }

    def _check(self) -> None:
        for index, source in enumerate(self.earlier):
            if source in self.earlier[:index]:
                raise Refusal(f'earlier lists "{source.path}" twice.')


class Stopping(SpecSection):
    """When the campaign ends.

    It also ends at `max_batches`, and when every candidate has been tried. It goes on if you raise
    the limit or widen the space.

    ```toml
    [stopping]
    max_samples = 60
    goal = { hardness = 5, density = 7.5 }
    ```
    """

    max_samples: Count | None = None
    """The number of ordered samples that ends the campaign.

    Cancelled and imported samples do not count.
    """
    goal: dict[Name, Number] = Field({})
    """The value of each objective that ends the campaign when one alloy reaches them all.

    The alloy must meet the spec and have its phase label. None of its values may be flagged as an
    outlier.
    """
    stall_batches: Count | None = None
    """The number of batches without progress that ends the campaign.

    Progress is a growth of the hypervolume by 1% or more. Only fully tested batches count.
    """
