"""What the API returns is what its types say, with no key left out."""

import types
import typing

import alloyloop


def conforms(value, kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        hints = typing.get_type_hints(kind)
        return (
            isinstance(value, dict)
            and kind.__required_keys__ <= value.keys() <= hints.keys()
            and all(conforms(item, hints[key]) for key, item in value.items())
        )
    if origin in (types.UnionType, typing.Union):
        return any(conforms(value, part) for part in parts)
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(conforms(item, parts[-1]) for item in items)
    return isinstance(value, int | float if kind is float else kind)


def test_every_public_name_can_be_imported():
    assert [getattr(alloyloop, name).__name__ for name in alloyloop.__all__] == alloyloop.__all__


def test_values_have_the_keys_and_types_that_are_declared(bench):
    campaign = bench.campaign
    preview = campaign.preview(bench.put("r.csv", bench.filled()))
    bench.answer()
    bench.answer(2)
    for value, kind in (
        (preview, alloyloop.Preview),
        (campaign.status(), alloyloop.Status),
        (campaign.history(), list[alloyloop.Event]),
        (campaign.explain("LF-001-01"), alloyloop.Explanation),
        (campaign.explain("LF-002-01"), alloyloop.Explanation),
        (campaign.verify(), alloyloop.Verification),
        (campaign.predict("CoNi"), list[alloyloop.Prediction]),
        (alloyloop.predict_phases(["CoCrFeNi", "Xx"]), list[alloyloop.PhaseAnswer]),
    ):
        assert conforms(value, kind), (kind, value)


def test_changing_a_returned_value_does_not_change_the_campaign(bench):
    campaign = bench.campaign
    campaign.explain("LF-001-01")["composition"].clear()
    assert sum(campaign.explain("LF-001-01")["composition"].values()) == 100
