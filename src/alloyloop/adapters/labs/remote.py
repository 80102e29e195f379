"""What the labs behind HTTP share: their address, what they are sent, and paths into a reply."""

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
from alloyloop.domain.spec.sections import SpecSection
from alloyloop.domain.text import cell_text

SAMPLE_ID = re.compile(r"(?<![^\W_])[A-Z]{1,4}\d{0,4}-\d{3,}-\d{2,}(?:-R\d+)*(?![^\W_])")
"""Matches text in the form of a sample id, like `LF-002-05` or `LF-002-05-R1`."""

MELT_FIELDS = ("melt_id", "new_melt")
"""The values that a lab needs with each coupon, so that it casts each melt only once."""


def _variable_name(value: Any) -> Any:
    """The value of `token_env`, unchanged. Raises `ValueError` unless it is a variable's name."""
    # Not a pattern on the field, whose message would quote a token that was pasted here.
    if not (isinstance(value, str) and re.fullmatch(r"([A-Za-z_]\w*)?", value.strip())):
        raise ValueError("give the name of an environment variable, not the token.")
    return value


class RemoteSettings(SpecSection):
    """The keys of `[lab]` that a MADSci node and an HTTP service share."""

    url: str
    """The address of the node or service, like `"https://lims.lab/api"`.

    It is stored in the history, so it may not hold a login or a query.

    - alloyloop trusts the system's certificate store. An institute's own authority works once it is
      installed there, or once `SSL_CERT_FILE` names its file.
    - `HTTPS_PROXY`, `HTTP_PROXY` or `ALL_PROXY` may name an HTTP or SOCKS5 proxy.
    - `NO_PROXY` takes names, IPv4 and IPv6 addresses, and address ranges. `localhost` is always
      reached directly.
    """
    built_in: dict[str, float | str] = Field({})
    """What the lab does without being told, like `{ anneal = 1100, Ni = "balance" }`.

    Nothing is sent unless the lab gets the whole alloy and treatment, or this key states the rest.
    Give the level of a process variable that never changes. Give `"balance"` for the one element
    with which the lab makes up the total.
    """
    results: dict[str, str] = Field({})
    """For each result column, the field of the reply that holds it.

    An example is `{ hardness = "indent.gpa" }`. Dots reach into objects. Other fields are read
    under their own names, like the columns of a result file.

    A bare number is read as the one property that was asked for. If several were asked for, say
    which one it is: `{ hardness = "." }`.
    """
    token_env: Annotated[str | None, BeforeValidator(_variable_name)] = None
    """The name of the environment variable that holds the token, if the lab needs one.

    The token is never stored or shown. The history keeps only a hash of the variable's name.
    """
    token_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$")] = ""
    """The header that carries the token, like `"X-API-Key"`.

    By default the token is sent as a bearer token.
    """
    timeout: float = Field(20, gt=0, le=600)
    """The seconds that the lab has to answer one request.

    - After a timeout or a 5xx status, alloyloop asks again, three times in all. It then shows the
      problem in `status`, and tries again at the next tick. A submission to an HTTP service is
      repeated only if that cannot make the sample twice.
    - For `Retry-After`, a tick waits up to 90 s after a 429, and up to 5 s after a 503. A longer
      pause is left to a later tick. `run` and `serve` remember it for up to an hour.
    - With `X-RateLimit-Remaining` and `X-RateLimit-Reset`, alloyloop slows down before it reaches
      the limit. The reset is a duration or a Unix time, in seconds or milliseconds. A duration of
      1000 or more counts as milliseconds.
    """

    def endpoint(self) -> Endpoint:
        """A client for `url` with this token and timeout. Refuses an unusable address."""
        with at("lab.url"):
            if {*"@?#"} & {*self.url}:
                raise Refusal("it is stored, so it may hold no login or query. Use token_env.")
            return Endpoint(self.url, self.timeout, self.token_env, self.token_header)


def order_values(spec: Spec, sample: Sample) -> dict[str, Any]:
    """The values that a lab can be sent for a sample, by name: ids, amounts and treatment."""
    space = spec.space
    by_unit = {unit: in_unit(sample.composition, unit) for unit in Unit}
    amounts = {
        unit: {element: by_unit[unit].get(element, 0.0) for element in space.elements}
        for unit in Unit
    }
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
        **{variable.name: sample.treatment.get(variable.name) for variable in spec.process},
    }


def _needs_a_melt(sample: Sample) -> bool:
    """Whether the lab must cast a melt for the sample."""
    return sample.new_melt if isinstance(sample, CouponOrder) else not isinstance(sample, Specimen)


def melt_fields(sample: Sample) -> tuple[str, ...]:
    """The names `melt_id` and `new_melt` if the sample is a coupon, and otherwise no names."""
    return MELT_FIELDS if isinstance(sample, CouponOrder) else ()


def as_text(value: Any) -> str:
    """A value of an order as text for a path or a template, like `true` or `Al=30,Ni=70`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        return ",".join(f"{key}={as_text(part)}" for key, part in value.items())
    return "" if value is None else cell_text(value)


def texts(reply: Any) -> Iterator[str]:
    """Yields every key and every string in a JSON value, at any depth."""
    stack = [reply]
    while stack:
        if isinstance(part := stack.pop(), str):
            yield part
        elif isinstance(part, dict):
            stack += [*part, *part.values()]
        elif isinstance(part, list):
            stack += part


def field(reply: Any, path: str) -> Any:
    """The value at a dotted path like `data.0.hardness` in a JSON value, or None if it is absent.

    A top-level key that equals the whole path is preferred, even if it holds dots.
    """
    for step in [path] if isinstance(reply, dict) and path in reply else path.split("."):
        if isinstance(reply, list):
            reply = {str(position): item for position, item in enumerate(reply)}
        reply = reply.get(step) if isinstance(reply, dict) else None
    return reply


def leaves(reply: Any, skip: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    """Yields (dotted path, value) for each scalar in a JSON value, except under the `skip` keys."""
    queue = deque([("", reply)])
    while queue:
        path, part = queue.popleft()
        if not isinstance(part, dict | list):
            yield path[1:], part
            continue
        children = part.items() if isinstance(part, dict) else enumerate(part)
        queue += [(f"{path}.{key}", child) for key, child in children if key not in skip]
