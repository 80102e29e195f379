"""Hardness maps and analyses. The files are written for these tests, in instruments' layouts."""

import math
import statistics

import pytest
from lab_bench import HARDNESS, rows_of, spec

from alloyloop import Refusal
from alloyloop.adapters.instruments import RawFile, analysis, hardness

SPACE = 'elements = ["Ti", "Nb", "Mo"]'
HV = HARDNESS + 'unit = "HV"\n'
MODULUS = '[[objectives]]\nname = "modulus"\ngoal = "minimize"\nunit = "GPa"\n'
STEEL = 'elements = ["Fe", "C", "Cr"]\nunit = "wt%"\nbalance = "Fe"\n'
STEEL += "[space.bounds]\nC = [0, 1]\nCr = [0, 20]"


def reading(format_, text, objectives=HV, space=SPACE, is_named=True):
    campaign = spec(space=space, objectives=objectives)
    return format_.read(RawFile("a.txt", text.encode(), campaign, is_named))


def column(found, start):
    (position,) = [n for n, title in enumerate(found.table.header) if title.startswith(start)]
    return [cell for cell in found.table.column(position) if cell != ""]


MAPS = {
    "method column": "Point\tMethod\tHardness\tObjective\tDiagonal\n1\tHV 1\t400\t20x\t68.1\n"
    "2\tHV 1\t410\t40x\t67.3\n3\tHV 1\t420\t20x\t66.4\nMean\t\t410\nStd. Dev.\t\t10\n",
    "German": "Prüfer:;Ada\nPrüfverfahren:;HV0,5\nHaltezeit:;10\n\nNr.;Härte;d1 [µm];d2 [µm]\n"
    "1;400,0;48,1;48,2\n2;410,0;47,5;47,6\n3;420,0;47,0;46,9\nMittelwert;410,0\ns;10,0\n",
    "unlabelled summary": "No.,HV0.3\n1,400\n2,410\n3,420\n,410\n",
    "statistics first": "Mean,410\nMin,400\nMax,420\nIndent,Hardness (HV)\n1,400\n2,410\n3,420\n",
    "repeats in columns": "HV1,HV2,HV3,Mean,SD\n400,410,420,410,10\n",
    "numbered indents": "Scale,Indent 1,Indent 2,Indent 3,Average\nHV 10,400,410,420,410\n",
    "turned": "Indent,1,2,3,Mean\nHardness (HV),400,410,420,410\nd (µm),68,67,66,67\n",
    "scale in the cells": "Test,Hardness\n1,400 HV0.5\n2,410 HV0.5\n3,420 HV0.5\nMax,420 HV0.5\n",
    "invalid indents": "Point,HV 1,Valid\n1,400,yes\n2,130,no\n3,410,yes\n4,0,yes\n5,---,yes\n"
    "6,420,yes\n",
    "converted column": "#,Hardness,Scale,Converted,d1\n1,400,HV1,40.8 HRC,68\n"
    "2,410,HV1,41.8 HRC,67\n3,420,HV1,42.7 HRC,66\n",
    "spaces": "Load: 1 kgf\nNo   X (mm)   HV\n1   0.0   400\n2   0.5   410\n3   1.0   420\n",
    "a list for each result": "\t\tGroup 1\nHIT (O&P)\tData : 1\t4320,000\n"
    "[MPa]\tData : 2\t4428,000\n"
    "\tData : 3\t4536,000\n\tN\t3,000\nHVIT (O&P)\tData : 1\t400,000\n"
    "[Vickers]\tData : 2\t410,000\n\tData : 3\t420,000\n\tMean\t410,000\n",
    "a table of statistics": "Indent,Hardness,Scale\n1,400,HV1\n2,410,HV1\n3,420,HV1\n"
    "Count,Mean,SD\n3,410,10\n",
    "labels last": "Hardness,Method,Specimen\n400,HV\xa01,A\n410,HV 1,A\n420,HV 1,A\n410,,Mean\n",
    "one column": "HV\n400\n410\n420\n",
    "value and method": "No,Method,Value\n1,HV5,400\n2,HV5,410\n3,HV5,420\n",
}


@pytest.mark.parametrize("layout", MAPS)
def test_a_map_gives_its_indents_and_nothing_else(layout):
    found = reading(hardness, MAPS[layout])
    assert column(found, "hardness (HV)") == [400, 410, 420]


def test_a_summary_is_found_below_a_long_map():
    rows = "".join(f"{n},{400 + n % 3}\n" for n in range(1, 601))
    found = reading(hardness, f"Point,hardness\n{rows}SD,0.8\n")
    assert len(column(found, "hardness")) == 600


@pytest.mark.parametrize(
    ("text", "unit", "cause"),
    [
        ("Point,Method,Hardness\n1,HRC,41\n2,HRC,42\n", "HV", "HRC, which does not convert"),
        ("Scale: HRC\nPoint,Hardness\n1,41\n2,42\n", "HV", "HRC, which does not convert"),
        ("Point,Method,Hardness\n1,HV 10,400\n", "HV0.5", "does not convert to HV 0.5"),
        ("Point,Method,Hardness\n1,HV 1,400\n2,HV 10,380\n", "HV", "several scales"),
        ("No,HV,d1\n1,400,5,68,1\n", "HV", "one cell for each title"),
        ("Time (s),Hardness (GPa)\n5.01,4.1\n5.02,4.0\n5.03,4.2\n", "HV", "no replicates"),
        ("Point,Method,Hardness\n1,Leeb D,600\n", "HV", "an unknown scale"),
        ("Scale: HLD\nPoint,Hardness\n1,600\n", "HV", "an unknown scale"),
        ("Point,Hardness (Shore D),d1\n1,60,2\n", "HV", "an unknown scale"),
        ("Depth (nm),Hardness (GPa)\n10,9\n50,6\n100,5\n200,4.5\n", "HV", "no replicates"),
    ],
)
def test_another_scale_or_a_depth_series_gives_a_reason_and_no_value(text, unit, cause):
    found = reading(hardness, text, f'{HARDNESS}unit = "{unit}"\n')
    assert found.table is None
    assert cause in found.remarks[0]


def test_the_load_in_the_spec_chooses_among_the_indents():
    text = "Point,Method,Hardness\n1,HV 1,400\n2,HV 10,380\n"
    assert column(reading(hardness, text, f'{HARDNESS}unit = "HV10"\n'), "hardness") == [380]


NANO = (
    "Number of Data Points = 3\n\nFile\thc(nm)\tPmax(µN)\tEr(GPa)\tH(GPa)\tm\tX(mm)\tY(mm)\n"
    "a_0.hys\t200\t5000\t110\t4\t1.3\t1.00\t2\na_1.hys\t190\t5001\t112\t5\t1.4\t1.01\t2\n"
    "a_2.hys\t130\t4999\t114\t6\t1.2\t1.02\t2\n"
)


def test_a_reduced_modulus_is_not_youngs():
    found = reading(hardness, NANO, HV + MODULUS)
    assert found.table.header == ["x position (mm)", "y position (mm)", "hardness (GPa)"]
    assert "reduced modulus" in found.remarks[0]
    wanted = reading(hardness, NANO, MODULUS.replace('"modulus"', '"reduced_modulus"'))
    assert column(wanted, "reduced_modulus") == [110, 112, 114]


def test_a_nanoindenter_gives_hardness_and_modulus():
    text = (
        "Test,Avg Modulus [100-200 nm],Avg Hardness [100-200 nm],Drift Correction\n,GPa,GPa,nm/s\n"
        "1,100,4,0.1\n2,****,****,0.2\n3,104,5,0.3\nMean,102,4.5,0.2\n% COV,2.8,15,50\n"
    )
    found = reading(hardness, text, HV + MODULUS)
    assert (column(found, "hardness"), column(found, "modulus")) == ([4, 5], [100, 104])


def test_the_testers_own_vickers_number_comes_before_a_conversion():
    text = "#\tHIT (O&P) [MPa]\tHVIT (O&P) [Vickers]\tE* (O&P) [GPa]\tEIT (O&P) [GPa]\n"
    text += "1\t4320\t400\t110\t100\n"
    found = reading(hardness, text, HV + MODULUS)
    assert (column(found, "hardness (HV)"), column(found, "modulus")) == ([400], [100])


ANALYSES = {
    "X-ray lines": '"kV","20"\n"Element","Weight %","Error %"\n"Ti K","25","2.1"\n'
    '"Nb L","50","3.0"\n"Mo L","25","3.3"\n',
    "contamination": "Spectrum 1\nElement\tLine Type\tApparent Concentration\tk Ratio\tWt%\t"
    "Wt% Sigma\nC\tK series\t1\t0.01\t6\t0.3\nO\tK series\t1\t0.01\t4\t0.3\n"
    "Ti\tK series\t20\t0.2\t22.5\t0.2\nNb\tL series\t40\t0.4\t45\t0.3\n"
    "Mo\tL series\t20\t0.2\t22.5\t0.3\nTotal:\t\t\t\t100\n",
    "footnote": "Spectrum\tIn stats.\tTi\tNb\tMo\tTotal\nSpectrum 1\tYes\t24\t51\t25\t100\n"
    "Spectrum 2\tNo\t60\t20\t20\t100\nSpectrum 3\tYes\t26\t49\t25\t100\nMean\t\t25\t50\t25\t100\n"
    "Std. deviation\t\t1.4\t1.4\t0\nMax.\t\t26\t51\t25\nAll results in weight%\n",
    "a column for each point": "Result Type,Weight %\nSpectrum Label,Spectrum 1,Spectrum 2\n"
    "Ti,24,26\nNb,51,49\nMo,25,25\nTotal,100,100\nStatistics,Ti,Nb,Mo\nMax,26,51,25\n"
    "Average,25,50,25\nStandard Deviation,1.4,1.4,0\n",
    "German": "Massenprozent (%)\nSpektrum;Ti;Nb;Mo\nP 1;24,5;50,5;25,0\nP 2;25,5;49,5;25,0\n"
    "Mittelwert:;25,0;50,0;25,0\nSigma:;0,7;0,7;0,0\nSigma Mittelwert:;0,5;0,5;0,0\n",
    "normalised column": "Element,AN,series,Net,[wt.%],[norm. wt.%],Error in wt.% (1 Sigma)\n"
    "Titanium,22,K-series,900,20,25,0.6\nNiobium,41,L-series,990,40,50,1.4\n"
    "Molybdenum,42,L-series,500,20,25,0.7\n,,,Sum:,80,100,\n",
    "spaces": "Spectrum: 1\n\nEl AN  Series  unn. C norm. C Error (1 Sigma)\n"
    "               [wt.%]  [wt.%]          [wt.%]\n-----------------------------\n"
    "Ti 22 K-series  20.00   25.00            0.61\nNb 41 L-series  40.00   50.00            1.40\n"
    "Mo 42 L-series  20.00   25.00            0.70\n-----------------------------\n"
    "        Total:  80.00  100.00\n",
    "single spaces": "Element Wt % K-Ratio\nTi K 25.00 0.2101\nNb L 50.00 0.4410\n"
    "Mo L 25.00 0.2000\nTotal 100.00\n",
    "a table for each quantity": "Net Counts\n,Ti-K,Nb-L,Mo-L\npt1,30,40,30\nWeight %\n"
    ",Ti-K,Nb-L,Mo-L\npt1,25,50,25\nWeight % Error (+/- 1 Sigma)\n"
    ",Ti-K,Nb-L,Mo-L\npt1,0.2,0.4,0.3\n",
    "XRF": "Reading No,Time,Units,Ti,Ti Error,Fe,Fe Error,Nb,Nb Error,Mo,Mo Error\n"
    "1,10:01,%,24,0.3,<LOD,0.1,51,0.3,25,0.2\n2,10:02,%,26,0.3,< LOD,0.1,49,0.3,25,0.2\n",
    "ppm": "Reading #,Units,Ti Concentration,Ti Error1s,Nb Concentration,Mo Concentration\n"
    "1,PPM,250000,300,500000,250000\n",
    "wrapped report": "Spark OES\n;Ti;Si;P\n;%;%;%\n1;25,0;<0,002;<0,001\nØ;25,0;<0,002;<0,001\n"
    ";Nb;Mo;Cu\n;%;%;%\n1;50,0;25,0;<0,01\nØ;50,0;25,0;<0,01\n",
    "long": "Spot,Element,wt%\n1,Ti,24\n1,Nb,51\n1,Mo,25\n2,Ti,26\n2,Nb,49\n2,Mo,25\n",
    "line scan": "Point,Distance (µm),Ti Wt%,Nb Wt%,Mo Wt%\n1,0,24,51,25\n2,0.5,26,49,25\n"
    "3,1,3,4,2\n",
    "two header rows": "Element\tApp\tWeight%\tWeight%\n\tConc.\t\tSigma\nTi K\t30\t25\t0.3\n"
    "Nb L\t40\t50\t0.3\nMo L\t30\t25\t0.3\n",
    "a row for each quantity": "Spectrum,Ti,Nb,Mo\nNet counts,30,40,30\nWeight %,25,50,25\n",
    "only a mean": "wt%,Ti K,Nb L,Mo L\nMean,25,50,25\nSD,1,1,1\n",
}


@pytest.mark.parametrize("layout", ANALYSES)
def test_an_analysis_gives_its_points_in_their_unit(layout):
    found = reading(analysis, ANALYSES[layout])
    means = [statistics.fmean(column(found, f"measured_{e}_wt%")) for e in ("Ti", "Nb", "Mo")]
    assert means == pytest.approx([25, 50, 25])


def test_two_units_side_by_side_are_one_point():
    text = "Element,Weight %,Atomic %\nTiK,25.4,40\nNbL,49.2,40\nMoL,25.4,20\n"
    assert reading(analysis, text).table.rows == [(2, [40, 40, 20])]


def test_a_spark_analysis_has_carbon_and_a_balance():
    text = "Burn,C (%),Cr (%),Mn (%)\n1,0.4,12.0,0.5\n2,0.42,12.2,0.5\n"
    found = reading(analysis, text, space=STEEL)
    assert column(found, "measured_Fe_wt%") == pytest.approx([87.1, 86.88])
    assert not found.doubt({"Fe": 85, "Cr": 13, "C": 2})


def test_the_carbon_of_an_eds_analysis_is_not_the_steels():
    found = reading(analysis, "Element,Wt%\nC K,4\nCr K,12\nFe K,84\n", space=STEEL)
    assert "X-rays do not measure it well" in found.doubt({"Fe": 85, "Cr": 13, "C": 2})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Distance (µm),Ti Kα1,Nb Lα1,Mo Lα1\n0,400,800,350\n1,420,790,360\n", "total outside"),
        ("Element,Wt%\nTi K,25\nNb L,45\nMo L,24\nFe K,6\n", "6.0 wt% of Fe"),
        ("Element,Wt%\nTi K,20\nNb L,30\nMo L,15\nO K,35\n", "much O"),
    ],
)
def test_counts_and_other_materials_give_a_reason_and_no_value(text, cause):
    found = reading(analysis, text)
    assert found.table is None
    assert cause in found.remarks[0]


@pytest.mark.parametrize(
    "text",
    [
        "sample_id,Ti,Nb,Mo,hardness,status\nLF-001-01,40,40,20,,\n",
        "Ti,Nb,Mo\n40,40,20\n60,20,20\n20,40,40\n",
        "Ti,Nb,Mo,HV\n40.1,39.7,20.2,400\n60.3,19.9,19.8,380\n",
        "name,Ti,Nb,Mo\nold 1,40.1,39.7,20.2\nold 2,60.3,19.9,19.8\n",
        "formula,hardness\nTi,200\nNb,130\nMo,230\n",
        "sample_id,EDS Ti,EDS Nb,EDS Mo\nB7,40.1,39.7,20.2\n",
        "sample_id,hardness\nB7,400\nB8,410\n",
    ],
)
def test_sheets_pools_and_earlier_alloys_are_left_to_the_common_rules(text):
    assert [reading(one, text) for one in (hardness, analysis)] == [None, None]


@pytest.fixture
def lab(make):
    bench = make(space=SPACE, objectives=HV)
    bench.load("id,formula,notes\nB7,Ti40Nb40Mo20,x\nB8,Ti60Nb20Mo20,x\n")
    return bench


def take(bench, name, text):
    return bench.campaign.import_file(bench.put(name, text))


def exported(bench):
    return {row["lab_id"]: row for row in rows_of(bench.campaign.export())}


def test_each_specimen_of_an_export_is_named_on_its_first_row(lab):
    text = (
        "Specimen\tPoint\tMethod\tHardness\nB7\t1\tHV 1\t400\n\t2\tHV 1\t410\n\tMean\t\t405\n"
        "Test block\t1\tHV 1\t700\nB8 top\t1\tHV 1\t300\n\t2\tHV 1\t320\n\tSD\t\t14\n"
    )
    said = take(lab, "tuesday.csv", text.encode("utf-16"))
    found = {name: row["hardness_replicates"] for name, row in exported(lab).items()}
    assert found == {"B7": "400 | 410", "B8": "300 | 320"}
    assert "Test block" in said


def test_each_specimen_may_have_a_block_of_its_own(lab):
    block = "Sample:,{}\nMethod:,HV 1\nNo,Hardness\n1,{}\n2,{}\nMean,1\n"
    take(lab, "tuesday.csv", block.format("B7", 400, 410) + block.format("B8", 300, 320))
    assert [row["hardness"] for row in exported(lab).values()] == ["405", "310"]


def test_gigapascals_are_converted_by_the_common_rule(lab):
    take(lab, "B7.txt", NANO)
    assert float(exported(lab)["B7"]["hardness"]) == pytest.approx(5000 / 9.80665)


def test_bare_points_are_one_composition_with_its_scatter(lab):
    take(lab, "B7.txt", "Ti,Nb,Mo\n39.1,40.9,20\n40.1,39.9,20\n41.1,38.9,20\n")
    rows = exported(lab)
    assert len(rows) == 2
    assert [float(rows["B7"][f"measured_Ti{end}"]) for end in ("", "_sd")] == [40.1, 1]
    assert lab.campaign.explain("B7")["measured_sd"] == {"Ti": 1, "Nb": 1, "Mo": 0}
    lab.load(lab.campaign.export())
    assert exported(lab)["B7"].items() >= rows["B7"].items()


def test_bare_amounts_that_fit_only_by_weight_are_not_guessed(lab):
    said = take(lab, "B7.txt", "Ti,Nb,Mo\n25.3,49.3,25.4\n")
    assert "fit the target as wt% only" in said
    assert not lab.campaign.explain("B7")["measured_composition"]


def scan(title, step):
    shifts = [8 * math.sin(n / 10) for n in range(64)]
    rows = (f"{n * step},{40 + x:.2f},{40 - x:.2f},20\n" for n, x in enumerate(shifts))
    return f"{title},Ti,Nb,Mo\n{''.join(rows)}"


@pytest.mark.parametrize("title", ["Distance (µm)", "Distance", "Point"])
def test_a_line_scan_is_one_alloy(lab, title):
    take(lab, "B7.csv", scan(title, 2))
    assert len(lab.samples()) == 2
    assert lab.campaign.explain("B7")["measured_composition"]["Ti"] == pytest.approx(40, abs=0.1)


def test_a_gradient_over_millimetres_is_a_library(lab):
    take(lab, "B7.csv", scan("x (mm)", 1))
    assert sum(bool(row["point_of"]) for row in lab.samples().values()) == 64


def test_a_map_finds_the_points_of_its_library(lab):
    take(lab, "B7.csv", scan("x (mm)", 1))
    take(
        lab,
        "B7 HV.csv",
        "Point,X [µm],Method,Hardness\n1,0,HV 1,400\n2,5000,HV 1,450\nMean,,,425\n",
    )
    found = {name[-4:]: row["hardness"] for name, row in lab.samples().items() if row["hardness"]}
    assert found == {"P001": "400", "P006": "450"}


def test_two_maps_are_replicates_only_at_one_load(lab):
    text = "Point,Distance [mm],Method,Hardness\n1,0,HV {0},400\n2,0.5,HV {0},{1}\n"
    take(lab, "B7 a.csv", text.format(1, 410))
    take(lab, "B7 b.csv", text.format(1, 430))
    assert exported(lab)["B7"]["hardness"] == "410"
    with pytest.raises(Refusal, match="HV 10 here"):
        take(lab, "B7 c.csv", text.format(10, 380))


@pytest.mark.parametrize(("carbon", "is_doubted"), [(0.45, False), (4.0, True)])
def test_carbon_from_an_unnamed_technique_counts_only_near_the_target(carbon, is_doubted):
    text = f"Element,Wt%\nC,{carbon}\nCr,1\nFe,{99 - carbon}\n"
    doubt = reading(analysis, text, space=STEEL).doubt({"C": 1.83, "Cr": 1.06, "Fe": 97.11})
    assert ("far more C" in doubt) == is_doubted
