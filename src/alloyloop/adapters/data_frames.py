"""Tables as pandas data frames. pandas is an extra, and is imported on first use."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import cell_text

if TYPE_CHECKING:
    from pandas import DataFrame, Series


def require_pandas() -> None:
    """Refuses, and says how to install pandas, if it cannot be imported."""
    try:
        import pandas  # noqa: F401
    except ImportError:
        raise Refusal(
            'Data frames need pandas: pip install ".[pandas]". Without it, use `step`, `export`, '
            "and `tell` with a list of mappings."
        ) from None


def as_frame(
    header: Sequence[str],
    rows: Sequence[Mapping[str, object]],
    texts: Collection[str],
    untyped: Collection[str],
) -> "DataFrame":
    """The rows as a data frame, in which each dtype follows the values and blanks are missing.

    A column with no value is float, unless it is among `texts`. An `untyped` one holds objects.
    """
    import pandas

    columns = {
        name: _column([row.get(name) for row in rows], name in texts, name in untyped)
        for name in header
    }
    return pandas.DataFrame(columns)


def _column(cells: list[object], text: bool, untyped: bool) -> "Series":
    """One column as a series of objects, strings, integers or floats, as `as_frame` describes."""
    import pandas

    given = [cell for cell in cells if cell not in (None, "")]
    values = [math.nan if cell in (None, "") else cell for cell in cells]
    if untyped:
        return pandas.Series(values, dtype=object)
    if any(isinstance(cell, str) for cell in given) or (text and not given):
        words = [None if cell in (None, "") else _text(cell) for cell in cells]
        return pandas.Series(words, dtype=pandas.StringDtype(na_value=math.nan))
    if given and all(isinstance(cell, int) for cell in given):
        return pandas.Series(values, dtype=None if len(given) == len(cells) else "Int64")
    return pandas.Series(values, dtype=float)


def _text(cell: object) -> str:
    return cell_text(cell) if isinstance(cell, float) else str(cell)
