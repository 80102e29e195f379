"""The kinds of lab: those built in, and those that other packages add by an entry point."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from alloyloop.adapters.labs.protocol import Lab, LabDown, NotSent, Outcome, Specimen, Ticket
from alloyloop.adapters.redaction import with_token_variable
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.funnel import DearTest

__all__ = [
    "CouponOrder",
    "Lab",
    "LabDown",
    "NotSent",
    "Outcome",
    "Sample",
    "Spec",
    "Specimen",
    "Ticket",
    "open_lab",
    "open_test_lab",
]

GROUP = "alloyloop.labs"
BUILT_IN = {
    "folder": "folder:FolderLab",
    "table": "table:TableLab",
    "simulated": "simulated:SimulatedLab",
    "madsci": "madsci:MadsciLab",
    "http": "service:ServiceLab",
}


def open_lab(spec: Spec, folder: Path) -> Lab:
    kind = spec.lab.kind
    if kind in BUILT_IN:
        point = EntryPoint(kind, f"{__name__}.{BUILT_IN[kind]}", GROUP)
    elif kind in (added := entry_points(group=GROUP)).names:
        point = added[kind]
    else:
        hint = nearest(kind, [*BUILT_IN, *added.names])
        raise Refusal(f'lab.kind: "{kind}" is not a kind of lab.{hint}')
    lab: Lab = point.load()(with_token_variable(spec), folder)
    return lab


def open_test_lab(spec: Spec, folder: Path, test: DearTest) -> Lab:
    with at(f'test "{test.name}"'):
        return open_lab(spec.model_copy(update={"lab": test.lab_beside(spec.lab)}), folder)
