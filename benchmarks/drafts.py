"""`init --from`, `import --skip-bad-rows` and `step` on tables as they are published.

Some of the tables are invented, in the forms that labs use. The drafting rules were written with
all of them in view. Name tables to run only those. `--show` prints each draft and batch, for a
metallurgist to read.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from commands import header, row

from alloyloop import Campaign, DraftReport, Refusal
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.alloys.composition import Candidate, largest_gap

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from invented_tables import STYLES
from reference_data import DATA, FAMILIES

ATOMIC = {"unit": "at%"}
PUBLISHED = {
    "borg2020_mpea.csv": {"maximize": "YS"},
    "htmdec_campaign.xlsx": {"maximize": "Yield Strength (MPa)"},
    "measured/finemet.csv": {"minimize": "y_log10_coercivity_A_per_m", **ATOMIC},
    "measured/hea_elastic_emto.csv": {"maximize": "y_youngs_GPa"},
    "measured/hea_tensile.csv": {"maximize": "y_yield_MPa"},
    "measured/ni_superalloy_tensile.csv": {"maximize": "y_yield_MPa", **ATOMIC},
    "measured/niti_sma.csv": {"minimize": "y_hysteresis_K"},
    "measured/steel_fatigue_nims.csv": {"maximize": "y_fatigue_MPa", **ATOMIC},
    "measured/superalloy_solvus.csv": {"maximize": "y_solvus_C", **ATOMIC},
    "measured/ti_modulus.csv": {"minimize": "y_modulus_GPa", **ATOMIC},
    **{f"families/{name}": options for name, options in FAMILIES.items()},
}


def run(folder: Path, table: Path, options: dict, show: bool) -> list[object]:
    reports: list[DraftReport] = []
    campaign = Campaign.create(folder, from_file=table, review=reports.append, **options)
    summary = campaign.import_file(table, skip_bad_rows=True)
    start = time.perf_counter()
    if refused := campaign.step().refused:
        raise Refusal(refused[0])
    seconds = time.perf_counter() - start
    space = parse_spec(text := (folder / "campaign.toml").read_text()).space
    facts = [event["facts"] for event in campaign.history()]
    samples = [sample for one in facts for sample in one.get("sample", ())]
    known = [space.amounts(one["composition"]) for one in samples if not one["batch"]]
    batch = [Candidate(one["composition"], one["treatment"]) for one in samples if one["batch"]]
    gaps = [min(largest_gap(space.amounts(c.composition), old) for old in known) for c in batch]
    (counted,), unreadable = reports[0]["counted"].values(), reports[0]["unreadable"]
    if show:
        print(text, *reports[0]["causes"], summary, *map(space.label, batch), sep="\n")
    furthest = f"{max(gaps):.1f} {space.shown_unit}"
    return [reports[0]["rows"], unreadable, counted, len(known), len(batch), furthest, seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tables = {DATA / name: options for name, options in PUBLISHED.items() if DATA.is_dir()}
        for name, style in STYLES.items():
            (table := Path(scratch) / f"{name}.csv").write_text(style.text(), encoding="utf-8")
            tables[table] = {"maximize": style.objective, **style.options}
        counts = ("Rows", "Left out", "Learnt from", "Samples")
        header("Table", *counts, "Batch", "Furthest from the table", "Step, s")
        for table, options in tables.items():
            if table.stem in (arguments.tables or [table.stem]):
                try:
                    row(
                        table.stem, *run(Path(scratch) / table.stem, table, options, arguments.show)
                    )
                except Refusal as refusal:
                    row(table.stem, f"refused: {refusal}")


if __name__ == "__main__":
    main()
