"""Instruments' files, split into keys and values and tables."""

import numpy as np
import pytest
from lab_bench import spec

from alloyloop.adapters.instruments import RawFile
from alloyloop.adapters.instruments.blocks import FIRST_LINES, blocks_of

SPEC = spec()
LAYOUTS = [
    "Specimen\t\tB7\nArea\tmm2\t12,5\n\nTime\tForce\ns\tkN\n0\t0,5\n1\t3,125\n",
    '"Specimen";"B7"\n"Area";12,5;"mm2"\n"Time";"Force"\n"s";"kN"\n0;0,5\n1;3,125\n',
    'Specimen:,"B7"\nArea:,"12.5",mm2\n\nTime,Force\n(s),(kN)\n"0","0.5"\n"1","3.125"\n',
    "Specimen: B7\nArea = 12,5 mm2\nTime (s) Force (kN)\n 0   0,5\n 1   3,125\n",
    "# Specimen: B7\n# Area [mm2]: 12.5\nTime (s),Force (kN)\n0,0.5\n1,3.125",
]


def blocks(text, whole=False):
    return blocks_of(RawFile("a.txt", text.encode(), SPEC), whole)


@pytest.mark.parametrize("text", LAYOUTS)
def test_each_layout_gives_the_same_entries_and_table(text):
    found = blocks(text)
    entries = [
        (key, found.reader.value(value) or value, unit) for key, value, unit in found.entries
    ]
    assert entries == [("Specimen", "B7", ""), ("Area", 12.5, "mm2")]
    (table,) = found.tables
    assert table.header == ["Time (s)", "Force (kN)"]
    assert table.numbers.tolist() == [[0, 0.5], [1, 3.125]]


def test_only_the_first_lines_are_read_until_the_whole_is_asked_for():
    text = "x,y\n" + "".join(f"{n},{n / 2}\n" for n in range(999)) + "999,\nRm,612,MPa\n"
    assert len(blocks(text).tables[0].rows) < FIRST_LINES
    whole = blocks(text, whole=True)
    assert whole.entries == [("Rm", "612", "MPa")]
    np.testing.assert_equal(whole.tables[0].numbers[-2:], [[998, 499], [999, np.nan]])
