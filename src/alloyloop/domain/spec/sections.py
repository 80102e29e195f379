"""Validating tables of settings, with messages that name the key and the cause."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from alloyloop.domain.alloys.elements import symbol
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.expressions.parser import LONGEST
from alloyloop.domain.text import fold

_MOST_FAULTS = 5
"""The most wrong keys that one refusal names."""


def _keyword(value: Any) -> Any:
    """A text in lower case, with "maximise" and "minimise" in their American spelling."""
    return value.strip().lower().replace("mise", "mize") if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    """A written value as a list, so that a key may take one item without brackets."""
    return value if isinstance(value, list | tuple) else [value]


Keyword = BeforeValidator(_keyword)
Element = Annotated[str, AfterValidator(symbol)]
Name = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]
Formula = Annotated[str, Field(min_length=1, max_length=LONGEST, pattern=r"^[^\x00]*$")]
Number = Annotated[float, Field(strict=True)]
Percent = Annotated[Number, Field(ge=0, le=100)]
Rate = Annotated[Number, Field(ge=0)]
"""A price, or the kg of CO₂, for a kg of material."""
Count = Annotated[int, Field(strict=True, ge=1)]


class SpecSection(BaseModel):
    """A table of campaign.toml. Keys may be in any letter case, and unknown ones are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        """The raw TOML table, with each key replaced by the name of the field that it matches.

        Case, spaces, hyphens and underscores are ignored. A repeated key is refused. So is an
        unknown one, unless the section allows extra keys.
        """
        if not isinstance(table, dict):
            return table
        fields = {fold(name): name for name in cls.model_fields}
        known = {}
        for key, value in table.items():
            name = fields.get(fold(key.replace("-", "")))
            if name is None and cls.model_config["extra"] == "forbid":
                raise Refusal(f'unknown key "{key}".{nearest(key, cls.model_fields)}')
            if name in known:
                raise Refusal(f'"{name}" is given twice.')
            known[name or key] = value
        return known

    @model_validator(mode="wrap")
    @classmethod
    def _located(cls, table: Any, validate: Any) -> Self:
        """The validated section. A refusal becomes a ValueError, so pydantic adds the key."""
        try:
            section = validate(table)
            section._check()
        except Refusal as refusal:
            raise ValueError(refusal) from None
        return section

    def _check(self) -> None:
        """Refuses keys that are each valid, but do not go together."""


AnySection = TypeVar("AnySection", bound=BaseModel)


def validated(model: type[AnySection], table: Any, prefix: str = "") -> AnySection:
    """A parsed TOML table as an instance of `model`. Refuses it, naming each wrong key.

    `prefix` is the table's own place in the file, such as "lab".
    """
    try:
        return model.model_validate(table)
    except ValidationError as invalid:
        faults: dict[str, Refusal] = {}
        for error in invalid.errors():
            path = _key_path(error["loc"])
            place = (prefix + path).lstrip(".")
            # A list with a faulty item is also reported as too short.
            if not any(known.startswith(f"{place} #") for known in faults):
                faults.setdefault(place, _refusal(error, path))
        refusals = [fault.placed(place) if place else fault for place, fault in faults.items()]
        if len(refusals) == 1:
            raise refusals[0] from None
        raise Refusal("\n".join(map(str, refusals[:_MOST_FAULTS]))) from None


def _key_path(location: tuple[int | str, ...]) -> str:
    """The `loc` of a pydantic error as a key path for a message, like `.objectives #1.goal`."""
    # Union members and validators appear in pydantic's locations; the file has neither.
    steps = [step for step in location if not re.search(r"\[|^float$|^constrained", str(step))]
    return "".join(f" #{step + 1}" if isinstance(step, int) else f".{step}" for step in steps)


def _refusal(error: Mapping[str, Any], path: str) -> Refusal:
    """One pydantic error as a `Refusal`, whose message does not include the key path.

    The wrong value is quoted, unless `path` shows that it may be a secret.
    """
    if error["type"] == "missing":
        return Refusal("this is required.")
    if error["type"] == "value_error":
        raised = error["ctx"]["error"]
        refusal = next((part for part in raised.args if isinstance(part, Refusal)), None)
        return refusal or Refusal(str(raised))
    message = error["msg"][0].lower() + error["msg"][1:]
    if re.search(
        "notify|webhook|token", path
    ):  # The value is a secret, and the history keeps this.
        return Refusal(f"{message}.")
    return Refusal(f"{message}; found {error['input']!r:.60}.")
