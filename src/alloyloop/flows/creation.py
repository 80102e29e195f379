"""Starting a campaign's folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.goal_draft import (
    COST,
    AskPrices,
    read_prices,
    split_off_cost,
    with_indices_computed,
)
from alloyloop.adapters.labs import open_lab
from alloyloop.adapters.spec_file import SPEC_FILE, parse_spec, read_named_files
from alloyloop.adapters.spec_template import Draft, spec_text, with_cost
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.spec.campaign import Spec

if TYPE_CHECKING:
    from alloyloop.adapters.drafting.report import DraftReport

    Review = Callable[[DraftReport], Mapping[str, str] | None]


def create_campaign(
    folder: Path,
    draft: Draft,
    table: Path | None = None,
    review: "Review | None" = None,
    ask_prices: AskPrices | None = None,
) -> None:
    """Writes campaign.toml from a draft, after checking that the campaign could run.

    Prices may be missing. They are marked in the file, for the user to fill in.
    """
    _refuse_if_taken(folder)
    if draft.like and table:
        raise Refusal("--like and --from each give the space. Give one of them.")
    if draft.alloy and (draft.elements or draft.pool or draft.step):
        raise Refusal("--alloy fixes the composition, so leave out --elements, --pool and --step.")
    if draft.limits and table:
        raise Refusal("--limit does not go with --from. Add [[limits]] to the drafted spec.")
    others, cost = split_off_cost(draft)
    is_computed = bool(cost.objectives or cost.limits) and not _has_its_own_cost(draft, table)
    # A spec is drafted without prices, so cost is left out, unless it is the only goal.
    has_others = bool(table or others.objectives or others.limits)
    plain = others if is_computed and has_others else draft
    text = _reviewed_text(plain, table, review) if table else _plain_text(plain)
    spec = parse_spec(text)
    if not table and (indexed := with_indices_computed(plain, spec.space.base)) != plain:
        spec = parse_spec(text := _plain_text(indexed))
    if is_computed and not (has_others or spec.feasibility):
        raise Refusal(
            "cost is computed, so the lab would have nothing to measure. Add a property, as in "
            '--limit "yield_strength >= 300 MPa" or --maximize hardness.'
        )
    if is_computed or draft.prices:
        prices = _prices(spec.space.elements, draft.prices, ask_prices if is_computed else None)
        text = with_cost(text, cost, prices)
        spec = spec if None in prices.values() else parse_spec(text)
    _write_spec(folder, spec, text)


def _refuse_if_taken(folder: Path) -> None:
    for name in (SPEC_FILE, "campaign.db"):
        if (folder / name).exists():
            raise Refusal(f"{folder / name} already exists. Choose another folder.")


def _write_spec(folder: Path, spec: Spec, text: str) -> None:
    """Checks the space and the lab, and then makes the folders and campaign.toml."""
    from alloyloop.adapters.problems import build_problem

    build_problem(spec, read_named_files(spec, folder.absolute()))
    open_lab(spec, folder)
    for name in (spec.lab.inbox, spec.lab.outbox):
        (folder / name).mkdir(parents=True, exist_ok=True)
    write_atomically(folder / SPEC_FILE, text.encode())


def _has_its_own_cost(draft: Draft, table: Path | None) -> bool:
    """Whether the lab's table gives a cost, and no prices are to replace it."""
    from alloyloop.adapters.drafting.draft import has_column

    if draft.prices:
        return False
    return has_column(draft, table, COST) if table else draft.lab == "table"


def _prices(
    elements: Sequence[str], given: Mapping[str, float], ask: AskPrices | None
) -> dict[str, float | None]:
    """Each element's price, as given or as `ask` answers. It is None where neither has one."""
    if foreign := [name for name in given if name not in elements]:
        raise Refusal(f"--price: {foreign[0]} is not among the elements, {', '.join(elements)}.")
    missing = [name for name in elements if name not in given]
    answered = read_prices(ask(missing) or {}) if ask and missing else {}
    return {name: given.get(name, answered.get(name)) for name in elements}


def _reviewed_text(draft: Draft, table: Path, review: "Review | None") -> str:
    """The text of a campaign.toml that is inferred from a table of results.

    It is drafted again for as long as `review` changes the role of any column.
    """
    from alloyloop.adapters.drafting.draft import drafted

    while True:
        text, report = drafted(draft, table)
        if not (roles := review(report) if review else None):
            return text
        if unknown := {*roles.values()} - {"process", "condition", "ignore"}:
            raise Refusal(f'"{min(unknown)}" is no role. Give process, condition or ignore.')

        def given(role: str, earlier: Sequence[str], roles: Mapping[str, str] = roles) -> list[str]:
            kept = [header for header in earlier if header not in roles]
            return kept + [header for header in roles if roles[header] == role]

        draft = replace(
            draft,
            process=given("process", draft.process),
            conditions=given("condition", draft.conditions),
            ignore=given("ignore", draft.ignore),
        )


def _plain_text(draft: Draft) -> str:
    """The text of a campaign.toml from a draft's grade, family or elements, without a table."""
    from alloyloop.adapters.family_draft import of_family, with_defaults
    from alloyloop.adapters.grade_draft import like_grade, of_one_grade

    if draft.process or draft.conditions or draft.ignore:
        raise Refusal("--process, --condition and --ignore name columns, so they need --from.")
    has_a_goal = draft.objectives or draft.limits
    if not has_a_goal and (
        draft.family or draft.like or draft.alloy or len(set(draft.elements)) > 1
    ):
        raise Refusal("Name at least one objective, as in --maximize hardness.")
    if draft.like or draft.alloy:
        return spec_text(like_grade(draft) if draft.like else of_one_grade(draft))
    if draft.family and draft.family.casefold() != "none":
        draft = of_family(draft)
    if draft.balance and draft.balance not in draft.elements:
        draft = replace(draft, elements=[draft.balance, *draft.elements])
    if len(set(draft.elements)) < 2:
        raise Refusal("Name at least two elements, as in --elements Al,Co,Ni.")
    if not has_a_goal:
        raise Refusal("Name at least one objective, as in --maximize hardness.")
    return spec_text(with_defaults(draft))


def create_demo(folder: Path, alloy: str) -> None:
    """Writes the spec of a demo, unless the folder already holds that demo."""
    demos = files("alloyloop.adapters") / "demos"
    specs = {file.name.removesuffix(".toml"): file for file in demos.iterdir()}
    if alloy not in specs:
        raise Refusal(f'There is no demo "{alloy}".{nearest(alloy, sorted(specs))}')
    text, existing = specs[alloy].read_text("utf-8"), folder / SPEC_FILE
    if not (existing.exists() and existing.read_bytes() == text.encode()):
        _refuse_if_taken(folder)
        _write_spec(folder, parse_spec(text), text)
