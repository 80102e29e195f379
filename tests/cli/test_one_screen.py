"""`status` and `step` lead with what to do next, fit one screen, and count what they leave out."""

import json
import re

import pytest
import typer.main
from lab_bench import HARDNESS, cli

from alloyloop import Command
from alloyloop.cli.app import app
from alloyloop.cli.layout import TextColumn, height, table_text, wrapped
from alloyloop.cli.screen import ScreenBlock, fit_to_screen

HASH = re.compile(r"[0-9a-f]{64}")
DETAILS = Command("status", "lab", verbose=True)


def run(bench, command, *words):
    return cli(command, bench.folder.name, *words, cwd=bench.folder.parent)


def lines_at_80(done):
    return height((done.stderr + done.stdout).removesuffix("\n"), 80)


def hidden(text, noun):
    match = re.search(rf"Not shown in full: .*?(\d+) {noun}", text)
    return int(match[1]) if match else 0


def test_a_batch_of_96_fits_the_screen_and_can_be_reviewed_in_full(make):
    bench = make("approval = true", batch_size=96)
    stepped, status = run(bench, "step"), run(bench, "status")
    for done, opening in ((stepped, stepped.stderr), (status, status.stdout)):
        text = done.stderr + done.stdout
        assert opening.startswith("Next: alloyloop approve lab") and lines_at_80(done) < 24
        assert text.count("LF-001-") + hidden(text, "unapproved sample") == 96
        assert "alloyloop status lab --verbose" in text and not HASH.search(text)
    verbose = run(bench, "status", "--verbose").stdout
    assert len(re.findall(r"^LF-001-\d+ ", verbose, re.MULTILINE)) == 96 and HASH.search(verbose)
    approved = run(bench, "approve")
    assert "96 samples approved" in approved.stderr and not approved.stdout


def test_every_refused_file_is_shown_or_counted(bench):
    for number in range(30):
        bench.put(f"inbox/bad-{number}.csv", f"sample_id,hardness\nLF-001-01,soft{number}\n")
    stepped, status = run(bench, "step"), run(bench, "status")
    assert (stepped.returncode, status.returncode) == (1, 0)
    for done in (stepped, status):
        text = done.stderr + done.stdout
        assert text.startswith("Next: fix what was refused") and lines_at_80(done) < 24
        assert 2 <= text.count("Problem: ") == 30 - hidden(text, "problem")
    assert run(bench, "status", "--verbose").stdout.count("Problem: ") == 30


def test_implausible_values_that_do_not_fit_are_counted_as_flags(make):
    bench = make(objectives=HARDNESS + 'unit = "HV"')
    bench.step()
    rows = "".join(f"LF-001-0{number},{number}00000\n" for number in range(1, 5))
    bench.put("inbox/r.csv", f"sample_id,hardness\n{rows}")
    text = run(bench, "step").stderr
    assert text.startswith("Next: confirm or correct 4") and hidden(text, "flag")
    assert text.count("Flag: ") + hidden(text, "flag") == len(bench.status()["flags"])


def test_a_failed_casting_gives_no_phase_probability_without_a_phase_goal(make):
    bench = make(objectives=HARDNESS)
    bench.step()
    bench.drop(
        "sample_id,hardness,status\nLF-001-01,3,\nLF-001-02,4,\nLF-001-03,5,\nLF-001-04,,failed\n"
    )
    assert json.loads(run(bench, "status", "--json").stdout)["wanted_phases"] == []
    shown = [run(bench, "status", "--verbose").stdout, run(bench, "predict", "Al20Ni80").stdout]
    for text in (*shown, bench.campaign.report().read_text()):
        assert "chance to be made" in text
        assert "P(phase)" not in text and "chance of the phase" not in text


def test_a_long_problem_is_cut_short_and_counted():
    problem = "\n".join(f"row {number} is wrong" for number in range(40))
    blocks = [ScreenBlock([problem], "problem"), ScreenBlock(["odd"] * 50, "flag")]
    problems, flags, footer = fit_to_screen(blocks, DETAILS, 80)
    assert problems.entries[0].startswith("row 0") and problems.entries[0].endswith("...")
    counts = f"1 problem, {50 - len(flags.entries)} flags"
    assert footer.entries == [f"Not shown in full: {counts}. See: {DETAILS}"]


def test_a_block_without_a_noun_is_never_hidden():
    (kept, _) = fit_to_screen([ScreenBlock(["fault"] * 30)], DETAILS, 80)
    assert len(kept.entries) == 30


def test_a_command_is_not_broken_across_lines():
    command = "alloyloop correct my-steel STE-001-02 yield_strength=1240 --reason 'the report says'"
    assert wrapped(f"If it is wrong: {command}", 80) == ["If it is wrong:", f"  {command}"]


@pytest.mark.parametrize("count", [1, 3, 12])
def test_a_table_fits_the_width_and_loses_no_text(count):
    alloy = "Fe-0.42C-0.95Mn-0.19Si-0.85Cr-0.18Mo-1.2Ni-0.05V-0.002B-0.03Nb-0.02Ti"
    columns = [TextColumn("alloy", [alloy])]
    columns += [TextColumn(f"yield_strength_{n} (MPa)", ["-1234.5"]) for n in range(count)]
    header, (row,) = table_text(columns, 80)
    assert max(map(len, f"{header}\n{row}".splitlines())) <= 80
    assert row.count("-1234.5") == count and all(part in row for part in alloy.split("-"))


def test_every_command_argument_and_option_has_help():
    commands = [typer.main.get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        assert command.help, command.name
        assert all(parameter.help for parameter in command.params), command.name
