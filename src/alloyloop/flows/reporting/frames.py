"""A campaign's exports as data frames."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from alloyloop.adapters.data_frames import as_frame, require_pandas
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.export import TEXT_COLUMNS
from alloyloop.domain.views.sheet import result_headers
from alloyloop.flows.reporting.export import export_rows
from alloyloop.flows.workspace import Workspace

if TYPE_CHECKING:
    from pandas import DataFrame


def table(workspace: Workspace, name: str) -> "DataFrame":
    """The named table of `export`, as a data frame."""
    require_pandas()
    return frame_of(workspace.view()[0], name, *export_rows(workspace, name, in_full=False))


def frame_of(
    spec: Spec, name: str, header: Sequence[str], rows: Sequence[Mapping[str, object]]
) -> "DataFrame":
    """The rows of the table `name` as a data frame, with each column typed as text or numbers.

    A sheet's blank columns and a replicate's value have no type, since they may hold either.
    """
    mixed = {"sheet": result_headers(spec), "replicates": ["value"]}
    if name == "predictions":
        # A bound or a level in one row must not turn the numbers of the others into text.
        values = (
            title
            for title in header
            if title.startswith(("measured", "predicted_", "low_", "high_"))
        )
        mixed[name] = [
            title for title in values if any(isinstance(row[title], str) for row in rows)
        ]
    untyped = mixed.get(name, [])
    texts = {*TEXT_COLUMNS, *(variable.name for variable in spec.process if not variable.numeric)}
    worded = {name for name, prop in spec.measured.items() if prop.scale.has_words}
    return as_frame(header, rows, texts - {*spec.measured} | worded, untyped)
