"""A spec drafted from a lab's table takes that table in."""

import pytest
from lab_bench import rows_of

from alloyloop import Campaign


@pytest.mark.parametrize(
    ("content", "maximize", "expected"),
    [
        ("formula,Elongation\nCoNi,25%\n", [], {"elongation": "25"}),
        ("Al,Ni,Y\n10,90,300\n", ["Y"], {"Al": "10", "y": "300"}),
        ("id,EDS Al,EDS Ni,HV\na,9.9,89.1,400\n", [], {"measured_Al": "10", "hv": "400"}),
        ("Al,Ni,HV,SD\n10,90,400,12\nMeasured by Ada\n", [], {"hv": "400", "hv_sd": "12"}),
        ('formula,HV,"SD, UTS",UTS\nCoNi,400,12,800\n', [], {"hv": "400", "hv_sd": None}),
    ],
)
def test_the_draft_reads_its_own_table(tmp_path, content, maximize, expected):
    (table := tmp_path / "table.csv").write_text(content)
    campaign = Campaign.create(tmp_path / "lab", maximize=maximize, from_file=table)
    campaign.import_file(table)
    (row,) = rows_of(campaign.export())
    assert {name: row.get(name) for name in expected} == expected
