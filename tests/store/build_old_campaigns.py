"""Writes release-0.1.0/*.db, with made-up values. Run it with that release, never a later one.

They hold the honest proposals that are easiest to take for forged.
"""

import csv
import shutil
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

from openpyxl import Workbook

from alloyloop import Campaign

SHELF = Path(__file__).absolute().with_name("release-0.1.0")
SPEC = """name = "old-work"
batch_size = 4
approval = true
[space]
elements = ["Al", "Co", "Ni"]
{space}
[[objectives]]
name = "hardness"
goal = "maximize"
[[process]]
name = "anneal"
levels = [900, 1100]
[feasibility]
phases = ["FCC"]
prior = "none"
[seeding]
include = [{include}]
[stopping]
"""
ALLOYS = [(al, co, 100 - al - co) for al in range(5, 45, 8) for co in range(10, 55, 11)]
THIRDS = 'step = 3.33333333333\nconstraints = ["Co = 2*Al", "vec >= 7.6"]'
CAMPAIGNS = {
    "grid": (THIRDS, '"Al14Co28Ni58"'),
    "pool": ('pool = "pool.csv"\nbounds = { Al = [0, 35] }', '"AlCoNi", "Al7Co11Ni82"'),
    "grades": ('pool = "grades.csv"', ""),
    "groups": ('pool = "groups.csv"', '"Al0.2(CoNi)"'),
    "hidden": ('pool = "hidden.xlsx"', ""),
}


def write_pools() -> None:
    rows = [f"{al},{co},{ni}\n" for al, co, ni in [*ALLOYS, (33.3, 33.3, 33.4)]]
    Path("pool.csv").write_text("Al,Co,Ni\n" + "".join(rows))
    grades = [f"Ni{n / 2}Al0.5Co\n" for n in range(2, 16)]
    Path("grades.csv").write_text("formula\n" + "".join(grades))
    groups = [f"Al{n / 20}(CoNi)\n" for n in range(1, 16)]
    Path("groups.csv").write_text("formula\n" + "".join(groups))
    book = Workbook()
    for row in [("Al", "Co", "Ni"), *ALLOYS]:
        book.active.append(row)
    shown = book.create_sheet("New")
    for formula in ["formula", *(f"Al{al}Co{co}Ni{ni}" for al, co, ni in ALLOYS[::2])]:
        shown.append([formula])
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save("hidden.xlsx")


def edit(old: str, new: str) -> None:
    Path("campaign.toml").write_text(Path("campaign.toml").read_text().replace(old, new))


def play() -> None:
    campaign = Campaign.open(".", "operator")
    Path("earlier.csv").write_text("Al,Co,Ni,hardness\n10.02,20,69.98,3\n")
    campaign.import_file("earlier.csv")
    campaign.add("Al50Ni50", {"anneal": 900}, reason="a hunch")
    campaign.step()
    campaign.approve(reject=["OW-001-03", "OW-001-04"], reason="too brittle")
    campaign.step()
    campaign.approve()
    campaign.step()
    sheet = Path("outbox/batch-001.csv").read_text().splitlines()
    sent = [row["sample_id"] for row in csv.DictReader(sheet)]
    results = ["2,FCC", "4,FCC", ",FCC+B2", "3,"]
    lines = [f"{name},{cells}\n" for name, cells in zip(sent, results, strict=True)]
    Path("results.csv").write_text("id,hardness,phase\n" + "".join(lines))
    campaign.import_file("results.csv")
    edit("approval = true", "seed = 5")
    edit("levels = [900, 1100]", "levels = [900, 1100]\nfixed = 1100")
    campaign.step(force=True)
    campaign.remake("OW-002-01", reason="spilt")
    campaign.cancel("OW-002-02", reason="no cobalt left")
    edit("[stopping]", "[stopping]\nmax_samples = 9")
    campaign.step(force=True)
    assert campaign.verify()["replayed"] == 4


def main() -> None:
    assert version("alloyloop") == "0.1.0"
    SHELF.mkdir(exist_ok=True)
    for name, (space, include) in CAMPAIGNS.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_pools()
            Path("campaign.toml").write_text(SPEC.format(space=space, include=include))
            play()
            shutil.copy("campaign.db", SHELF / f"{name}.db")


if __name__ == "__main__":
    main()
