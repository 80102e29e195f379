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
    require_pandas()
    return frame_of(workspace.view()[0], name, *export_rows(workspace, name, in_full=False))


def frame_of(
    spec: Spec, name: str, header: Sequence[str], rows: Sequence[Mapping[str, object]]
) -> "DataFrame":
    """A sheet's blanks take numbers and labels alike, and a replicate may be either."""
    mixed = {"sheet": result_headers(spec), "replicates": ["value"]}
    if name == "predictions":
        # A bound or a level in one row must not turn the numbers of the others into text.
        values = (
            one for one in header if one.startswith(("measured", "predicted_", "low_", "high_"))
        )
        mixed[name] = [one for one in values if any(isinstance(row[one], str) for row in rows)]
    untyped = mixed.get(name, [])
    texts = {*TEXT_COLUMNS, *(one.name for one in spec.process if not one.numeric)}
    worded = {name for name, one in spec.measured.items() if one.scale.has_words}
    return as_frame(header, rows, texts - {*spec.measured} | worded, untyped)
