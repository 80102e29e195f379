"""The kinds of lab: those built in, and those that other packages add by an entry point."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from alloyloop.adapters.labs.protocol import Lab, Outcome
from alloyloop.adapters.redaction import with_token_variable
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec

__all__ = ["Lab", "Outcome", "Sample", "Spec", "open_lab"]

GROUP = "alloyloop.labs"
_BUILT_IN = {
    "folder": "folder:FolderLab",
    "table": "table:TableLab",
    "simulated": "simulated:SimulatedLab",
    "madsci": "madsci:MadsciLab",
}


def open_lab(spec: Spec, folder: Path) -> Lab:
    kind = spec.lab.kind
    if kind in _BUILT_IN:
        point = EntryPoint(kind, f"{__name__}.{_BUILT_IN[kind]}", GROUP)
    elif kind in (added := entry_points(group=GROUP)).names:
        point = added[kind]
    else:
        hint = nearest(kind, [*_BUILT_IN, *added.names])
        raise Refusal(f'lab.kind: "{kind}" is not a kind of lab.{hint}')
    lab: Lab = point.load()(with_token_variable(spec), folder)
    return lab
