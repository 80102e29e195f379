"""Starting a campaign's folder."""

from dataclasses import replace
from pathlib import Path

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.labs import open_lab
from alloyloop.adapters.spec_file import SPEC_FILE, parse_spec, read_named_files
from alloyloop.adapters.spec_template import Draft, spec_text
from alloyloop.domain.errors import Refusal

DEMO = Draft(
    name="simulated-demo",
    elements=["Al", "Cr", "Mn", "Fe", "Co", "Ni"],
    objectives=[
        {"name": "hardness", "goal": "maximize", "unit": "GPa"},
        {"name": "density", "goal": "minimize", "unit": "g/cm3"},
    ],
    max_batches=6,
    phases=["FCC"],
    lab="simulated",
    remarks=["Every result in this campaign is simulated."],
)


def create_campaign(folder: Path, draft: Draft, table: Path | None = None) -> None:
    """Writes campaign.toml, if the campaign that it describes is sound."""
    from alloyloop.adapters.drafting.draft import drafted_text
    from alloyloop.adapters.problems import build_problem

    for name in (SPEC_FILE, "campaign.db"):
        if (folder / name).exists():
            raise Refusal(f"{folder / name} already exists. Choose another folder.")
    text = drafted_text(draft, table) if table else _plain_text(draft)
    spec = parse_spec(text)
    build_problem(spec, read_named_files(spec, folder.absolute()))
    open_lab(spec, folder)
    for name in (spec.lab.inbox, spec.lab.outbox):
        (folder / name).mkdir(parents=True, exist_ok=True)
    write_atomically(folder / SPEC_FILE, text.encode())


def _plain_text(draft: Draft) -> str:
    if draft.balance and draft.balance not in draft.elements:
        draft = replace(draft, elements=[draft.balance, *draft.elements])
    if len(set(draft.elements)) < 2:
        raise Refusal("Name at least two elements, as in --elements Al,Co,Ni.")
    if not draft.objectives:
        raise Refusal("Name at least one objective, as in --maximize hardness.")
    return spec_text(draft)


def create_demo(folder: Path) -> None:
    """An earlier demo in the folder is taken up where it stopped."""
    existing = folder / SPEC_FILE
    if not (existing.exists() and existing.read_bytes() == spec_text(DEMO).encode()):
        create_campaign(folder, DEMO)
