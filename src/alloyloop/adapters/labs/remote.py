"""What labs behind HTTP share: their address, what they are told, and paths into a reply."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from alloyloop.adapters.http import Endpoint
from alloyloop.adapters.labs.protocol import Specimen
from alloyloop.domain.alloys.composition import Unit, in_unit
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.sections import Section
from alloyloop.domain.text import cell_text

SAMPLE_ID = re.compile(r"(?<![^\W_])[A-Z]{1,4}\d{0,4}-\d{3,}-\d{2,}(?:-R\d+)*(?![^\W_])")

MELT_FIELDS = ("melt_id", "new_melt")
"""What a lab must be told of a coupon, if it is not to cast a melt for each."""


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
        "melt_id": sample.melt or sample.id,
        "new_melt": _needs_a_melt(sample),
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


def _needs_a_melt(sample: Sample) -> bool:
    return sample.new_melt if isinstance(sample, CouponOrder) else not isinstance(sample, Specimen)


def melt_fields(sample: Sample) -> tuple[str, ...]:
    """The `offered` values that a lab must be told of this sample's melt."""
    return MELT_FIELDS if isinstance(sample, CouponOrder) else ()


def as_text(value: Any) -> str:
    """One of the `offered` values as a lab is told it inside a text."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        return ",".join(f"{key}={as_text(part)}" for key, part in value.items())
    return "" if value is None else cell_text(value)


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


def leaves(reply: Any, skip: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    """Each plain value in a reply with its dotted path, except under the keys in `skip`."""
    waiting = deque([("", reply)])
    while waiting:
        path, part = waiting.popleft()
        if not isinstance(part, dict | list):
            yield path[1:], part
            continue
        children = part.items() if isinstance(part, dict) else enumerate(part)
        waiting += [(f"{path}.{key}", child) for key, child in children if key not in skip]
