import pytest
from lab_bench import HARDNESS, SPACE, spec, spec_text

from alloyloop import Refusal
from alloyloop.adapters.spec_file import parse_spec


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": "max_batch = 3"}, 'unknown key "max_batch". Did you mean "max_batches"'),
        ({"tail": "[seedng]"}, 'Did you mean "seeding"'),
        ({"batch_size": 0}, "batch_size: input should be greater"),
        ({"batch_size": "true"}, "batch_size"),
        ({"space": 'elements = ["Al", "Xx"]'}, 'space: "Xx" is not an element'),
        ({"space": 'elements = ["Al", "al"]'}, "Al twice"),
        ({"space": 'elements = ["Al", "Ni"]\nstep = 3'}, "does not divide 100"),
        ({"space": f'{SPACE}\npool = "p.csv"'}, "step or pool"),
        ({"space": f"{SPACE}\nbounds = {{ Fe = [0, 5] }}"}, "Fe, which is not in elements"),
        ({"space": f'{SPACE}\nconstraints = ["Al Co < 3"]'}, "a sign is missing"),
        ({"space": f"{SPACE}\nconstraints = ['__import__(\"os\") < 3']"}, "is no function"),
        ({"space": f'{SPACE}\nconstraints = ["cost < 3"]'}, "needs a price"),
        ({"objectives": HARDNESS * 2}, "already in use"),
        ({"objectives": HARDNESS + "reference = inf"}, "objectives #1.reference"),
        ({"objectives": HARDNESS + "target = 3"}, 'objectives #1: goal = "target" and'),
        ({"tail": '[[limits]]\nname = "e"'}, "limits #1: a limit needs min"),
        ({"objectives": HARDNESS.replace("maximize", "up")}, "objectives #1.goal"),
        ({"tail": '[[limits]]\nname = "hardness"\nmin = 1\ncolumn = "HV"'}, "objective too"),
        ({"objectives": ""}, "give at least one of"),
        ({"top": "seed = "}, "line 3"),
    ],
)
def test_a_faulty_spec_is_refused_with_place_and_cause(options, message):
    with pytest.raises(Refusal, match=r"^campaign\.toml") as refusal:
        spec(**options)
    assert message in str(refusal.value)


def test_the_place_of_a_fault_is_apart_from_its_cause():
    with pytest.raises(Refusal) as refusal:
        spec(space='elements = ["Al", "al"]')
    assert [place.name for place in refusal.value.places] == ["campaign.toml", "space"]
    assert refusal.value.cause == "elements lists Al twice."


def test_letter_case_and_british_spelling_change_nothing():
    typed = spec_text().replace("maximize", "Maximise").replace("[space]", "[Space]")
    assert parse_spec(typed.replace('"Al"', '"AL"').replace("\n", "\r\n")) == spec()


@pytest.mark.parametrize(
    "line", ['webhook_env = "https://chat.example/s3cret"', 'webhook = "chat.example/s3cret"']
)
def test_a_misplaced_webhook_address_is_refused_without_being_quoted(line):
    with pytest.raises(Refusal, match="notify: webhook") as refusal:
        spec(tail=f"[notify]\n{line}")
    assert "s3cret" not in str(refusal.value)
