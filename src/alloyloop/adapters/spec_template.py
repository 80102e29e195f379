"""Writing a commented campaign.toml."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS


@dataclass
class Draft:
    name: str
    elements: Sequence[str]
    objectives: Sequence[Mapping[str, str]]
    batch_size: int = 8
    max_batches: int | None = None
    step: float | None = None
    pool: str | None = None
    phases: Sequence[str] = ()
    lab: str = "folder"
    columns: Mapping[str, str] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    seed: int = 0


def spec_text(draft: Draft) -> str:
    first, last = draft.elements[0], draft.elements[-1]
    lines = [f"# {' '.join(remark.splitlines())}" for remark in draft.remarks]
    lines += [
        _line("name", draft.name),
        _line("seed", draft.seed, "the same seed and results give the same proposals"),
        _line("batch_size", draft.batch_size),
        _line(
            "max_batches",
            6 if draft.max_batches is None else draft.max_batches,
            "the first batch counts",
            draft.max_batches is not None,
        ),
        _line("approval", False, "true: a person approves each batch before it goes out"),
        "\n[space]",
        _line("elements", list(draft.elements)),
        _line("step", 5 if draft.step is None else draft.step, "at%", not draft.pool),
        _line("pool", draft.pool or "candidates.csv", "in place of step", bool(draft.pool)),
        _line("max_elements", min(5, len(draft.elements)), "likewise min_elements", False),
        f"# bounds = {{ {first} = [0, 25] }}",
        _line("constraints", [f"{first} + {last} <= 60"], "linear, in at%", False),
    ]
    for objective in draft.objectives:
        lines += ["\n[[objectives]]", *(_line(key, value) for key, value in objective.items())]
        if "column" not in objective:
            lines.append(_line("column", "", "its header in result files, if not the name", False))
        lines.append(_line("reference", 0.0, "the worst value still of interest", False))
    lines += [
        "\n[seeding]",
        _line("strategy", "auto", "random | composition | subsystem | entropy | features"),
        "\n[optimizer]",
        _line("policy", "auto", "birdshot | random"),
        "\n# Delete this section to ignore phase.\n[feasibility]",
        _line("phases", list(draft.phases or SOLID_SOLUTIONS), "the single phases that count"),
        "\n[sheet]",
        _line("ingot_grams", 20, "for the weigh-out"),
        "\n[lab]",
        _line("kind", draft.lab, "folder | table | simulated | madsci"),
    ]
    if draft.columns:
        lines += ["\n[columns]", *(_line(key, value) for key, value in draft.columns.items())]
    return "\n".join(lines) + "\n"


def _line(key: str, value: object, comment: str = "", active: bool = True) -> str:
    # JSON's strings, numbers and arrays are TOML's too.
    plain = value.item() if isinstance(value, np.generic) else value
    setting = f"{'' if active else '# '}{key} = {json.dumps(plain, ensure_ascii=False)}"
    return f"{setting:<32} # {comment}" if comment else setting
