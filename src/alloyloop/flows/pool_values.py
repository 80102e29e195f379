"""Recording what the pool gives each sample in a column that is an objective or is constrained.

The best alloys then follow from the record alone, as they do for measured objectives.
"""

from alloyloop.domain.record.states import EventKind
from alloyloop.domain.space.rules import constrained_columns
from alloyloop.domain.text import counted
from alloyloop.flows.workspace import Workspace


def note_pool_values(workspace: Workspace) -> None:
    """Stores each sample's values of the pool columns that the spec uses, if not yet stored."""
    with workspace.journal() as journal:
        spec = workspace.recorded_spec(journal)
        if not (spec.computed_columns or constrained_columns(spec)):
            return
    problem = workspace.problem(workspace.ledger().specs[-1])
    with workspace.journal(write=True) as journal:
        if facts := problem.pool_values(workspace.own_ledger(journal).records.values()):
            samples = counted(len({fact.sample for fact in facts}), "sample")
            journal.append(EventKind.POOL_VALUES_NOTED, f"the pool's values for {samples}", facts)
