"""What labs behind HTTP share: their address, what they are told, and the shape of a result."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from alloyloop.adapters.http import Endpoint
from alloyloop.domain.alloys.composition import Unit, in_unit
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.sections import Section

SAMPLE_ID = re.compile(r"(?<![^\W_])[A-Z]{1,4}\d{0,4}-\d{3,}-\d{2,}(?:-R\d+)*(?![^\W_])")
_BY_UNIT = ["at_percent", "wt_percent"]
_ROUNDING = 0.1
"""Percent. A service may round the amounts that it repeats."""
WHOLE = "."
"""In `results`, the field that is the result itself."""


def _variable_name(value: Any) -> Any:
    # Not a pattern on the field, whose message would quote a token that was pasted here.
    if not (isinstance(value, str) and re.fullmatch(r"([A-Za-z_]\w*)?", value.strip())):
        raise ValueError("give the name of an environment variable, not the token.")
    return value


class RemoteSettings(Section):
    url: str
    built_in: dict[str, float | str] = Field({})
    """What the lab does without being told: a variable's level, or "balance" for an element."""
    results: dict[str, str] = Field({})
    """For a result column, its field in the result; dots reach into objects."""
    token_env: Annotated[str | None, BeforeValidator(_variable_name)] = None
    token_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$")] = ""
    timeout: float = Field(20, gt=0, le=600)

    def endpoint(self) -> Endpoint:
        with at("lab.url"):
            if {*"@?#"} & {*self.url}:
                raise Refusal("it is stored, so it may hold no login or query. Use token_env.")
            return Endpoint(self.url, self.timeout, self.token_env, self.token_header)


def offered(spec: Spec, sample: Sample) -> dict[str, Any]:
    """All that a lab can be told of a sample, by name."""
    space = spec.space
    by_unit = {unit: in_unit(sample.composition, unit) for unit in Unit}
    amounts = {unit: {n: by_unit[unit].get(n, 0.0) for n in space.elements} for unit in Unit}
    percent = amounts[space.shown_unit]
    return {
        "sample_id": sample.id,
        "batch": sample.batch,
        "formula": space.formula(sample.composition),
        "composition": percent,
        "fractions": {name: round(amount / 100, 12) for name, amount in percent.items()},
        "unit": str(space.shown_unit),
        "at_percent": amounts[Unit.ATOMIC],
        "wt_percent": amounts[Unit.WEIGHT],
        "treatment": sample.treatment,
        **percent,
        **{one.name: sample.treatment.get(one.name) for one in spec.process},
    }


def specimens(
    result: Any, spec: Spec, sample: Sample, mapping: Mapping[str, str]
) -> list[dict[str, Any]]:
    """A mapping for each replicate. A bare value is the one property that was asked for."""
    rows, asked = [], [name for name in sample.awaited if name != "phase"] or sample.awaited
    for one in result if isinstance(result, list) else [] if result is None else [result]:
        if isinstance(one, dict):
            unread = {*mapping.values(), *_echoes(one, offered(spec, sample))}
            rest = {key: value for key, value in one.items() if key not in unread}
            rows.append(rest | {column: field(one, path) for column, path in mapping.items()})
        elif one is None or isinstance(one, bool | list):
            raise Refusal("is malformed")
        elif len(names := [name for name in mapping if mapping[name] == WHOLE] or asked) == 1:
            rows.append({names[0]: one})
        else:
            raise Refusal(
                f"is a bare {one!r:.40}, which could be {' or '.join(names)}. Say which under "
                f'[lab]: results = {{ NAME = "{WHOLE}" }}'
            )
    return rows


def _echoes(result: dict[str, Any], told: Mapping[str, Any]) -> Iterator[str]:
    """The fields that only repeat the order. One that names another alloy is refused."""
    stated = {"at%": ["at_percent"], "wt%": ["wt_percent"]}.get(str(result.get("unit")), _BY_UNIT)
    for key in ("composition", "fractions", *_BY_UNIT):
        if isinstance(amounts := result.get(key), dict):
            units = [key] if key in _BY_UNIT else stated
            if not any(_same_alloy(amounts, told[unit]) for unit in units):
                raise Refusal(f'gives a "{key}" that is not the one that was ordered')
            yield key
    yield from (key for key in ("unit", "treatment") if result.get(key) == told[key])


def _same_alloy(amounts: Mapping[str, Any], percent: Mapping[str, float]) -> bool:
    """In percent or fractions, and perhaps without the balance."""
    left_out = [name for name in percent if percent[name] and name not in amounts]
    if len(left_out) > 1 or not all(isinstance(x, int | float) for x in amounts.values()):
        return False
    return any(
        all(abs(scale * x - percent.get(name, 0)) < _ROUNDING for name, x in amounts.items())
        for scale in (1, 100)
    )


def texts(reply: Any) -> Iterator[str]:
    """Every key and string in it."""
    waiting = [reply]
    while waiting:
        if isinstance(part := waiting.pop(), str):
            yield part
        elif isinstance(part, dict):
            waiting += [*part, *part.values()]
        elif isinstance(part, list):
            waiting += part


def field(reply: Any, path: str) -> Any:
    for step in [path] if isinstance(reply, dict) and path in reply else path.split("."):
        if isinstance(reply, list):
            reply = {str(position): item for position, item in enumerate(reply)}
        reply = reply.get(step) if isinstance(reply, dict) else None
    return reply
