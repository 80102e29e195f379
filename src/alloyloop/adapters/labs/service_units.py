"""The unit that a reply states for a value."""

import re
from collections.abc import Sequence
from typing import Any

from alloyloop.adapters.labs.echoes import amount_unit
from alloyloop.adapters.labs.quotes import setting, shortened
from alloyloop.adapters.labs.service_page import ReplyPage, along, is_among, is_empty, word_key
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.units import conversion

_UNIT_FIELD = re.compile(r"(.*?)(units?|uom|unitofmeasure(ment)?)")


def is_unit_field(key: str, names: Sequence[str]) -> bool:
    """Whether a key is `unit` or a synonym, alone or after one of `names` (`hardness_unit`)."""
    match = _UNIT_FIELD.fullmatch(word_key(key))
    return bool(match and is_among(match[1], ["", *names]))


def stated_unit(page: ReplyPage, replicate: Any, name: str, path: str) -> tuple[str, str]:
    """The field that states the unit of a replicate's value, and that unit; both "" if none does.

    `name` is the property's, and `path` leads to its value. The field nearest to the value counts,
    and in one object `hardness_unit` counts before `unit`.
    """
    names = [name, *path.split(".")]
    for part in [*along(replicate, path)[::-1], *page.envelopes[::-1]]:
        keys = [key for key in part if is_unit_field(key, names)]
        for key in sorted(keys, key=lambda key: is_unit_field(key, [])):
            if isinstance(unit := part[key], dict):
                unit = _first_value(unit, [*names, "symbol", "name"])
            is_of_the_alloy = amount_unit(unit) and is_unit_field(key, [])
            if not (is_empty(unit) or is_of_the_alloy):
                return key, str(unit)
    return "", ""


def _first_value(part: dict[str, Any], names: Sequence[str]) -> Any:
    """The value of the first of `names` that is a key of the object, or None."""
    return next((part[key] for name in names for key in part if is_among(key, [name])), None)


def convertible_unit(
    page: ReplyPage, replicate: Any, name: str, path: str, requests: Requests
) -> str:
    """The unit that a reply states for a value, or "". Refuses one that does not convert.

    `name` is the property's name, and `path` leads from the replicate to its value.
    """
    key, unit = stated_unit(page, replicate, name, path)
    if not conversion(unit, spec_unit := requests.spec.measured[name].stated_unit):
        line = setting("result.extra_fields", [*requests.settings.result.extra_fields, key])
        raise Refusal(
            f"its {name} is in {shortened(unit):.40}, and the spec asks for {spec_unit}. Only if "
            f'"{key}" is not the unit of {name}, or means {spec_unit}, set {line}'
        )
    return unit
