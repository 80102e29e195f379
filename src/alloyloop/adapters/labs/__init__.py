"""The kinds of lab: those built in, and those that other packages add by an entry point."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from alloyloop.adapters.labs.protocol import (
    Lab,
    LabDown,
    NotSent,
    OptionalLabCalls,
    Outcome,
    Specimen,
    Ticket,
)
from alloyloop.adapters.redaction import with_token_variable
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.expensive_tests import ExpensiveTest

__all__ = [
    "CouponOrder",
    "Lab",
    "LabDown",
    "NotSent",
    "OptionalLabCalls",
    "Outcome",
    "Sample",
    "Spec",
    "Specimen",
    "Ticket",
    "open_lab",
    "open_test_lab",
]

GROUP = "alloyloop.labs"
"""The group of entry points under which other packages register their labs."""
BUILT_IN = {
    "folder": "folder:FolderLab",
    "table": "table:TableLab",
    "simulated": "simulated:SimulatedLab",
    "madsci": "madsci:MadsciLab",
    "http": "service:ServiceLab",
}
"""For each built-in kind of lab, its module and class in this package."""


def open_lab(spec: Spec, folder: Path) -> Lab:
    """A new object for the lab that the spec names. Refuses an unknown kind or wrong settings."""
    kind = spec.lab.kind
    if kind in BUILT_IN:
        entry_point = EntryPoint(kind, f"{__name__}.{BUILT_IN[kind]}", GROUP)
    elif kind in (plug_ins := entry_points(group=GROUP)).names:
        entry_point = plug_ins[kind]
    else:
        hint = nearest(kind, [*BUILT_IN, *plug_ins.names])
        raise Refusal(f'"{kind}" is not a kind of lab.{hint}', place=Place("lab.kind"))
    lab: Lab = entry_point.load()(with_token_variable(spec), folder)
    return lab


def open_test_lab(spec: Spec, folder: Path, test: ExpensiveTest) -> Lab:
    """A new object for the lab that runs an expensive test. A refusal names the test."""
    with at(f'test "{test.name}"'):
        return open_lab(spec.model_copy(update={"lab": test.lab_beside(spec.lab)}), folder)
