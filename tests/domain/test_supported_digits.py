"""`qualify` shows no more digits of a value than its uncertainty supports."""

import pytest

from alloyloop.domain.text import rough, supported_digits


@pytest.mark.parametrize(
    ("value", "uncertainty", "shown"),
    [
        (312.46, 50, "310"),
        (312.46, 25, "312"),
        (11.87, 4.2, "12"),
        (0.43127, 0.012, "0.431"),
        (-47.3, 8, "-47"),
        (0.042, 9, "0.04"),
        (2.71234, 0, "2.712"),
        (0, 3, "0"),
    ],
)
def test_a_value_is_rounded_at_its_uncertainty(value, uncertainty, shown):
    assert rough(value, supported_digits(value, uncertainty)) == shown
