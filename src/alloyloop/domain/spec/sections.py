"""Validating tables of settings, with messages that name the key and the cause."""

import re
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


def _keyword(value: Any) -> Any:
    return value.strip().lower().replace("mise", "mize") if isinstance(value, str) else value


Keyword = BeforeValidator(_keyword)
Element = Annotated[str, AfterValidator(symbol)]
Name = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]
Formula = Annotated[str, Field(min_length=1, max_length=LONGEST, pattern=r"^[^\x00]*$")]
Number = Annotated[float, Field(strict=True)]
Percent = Annotated[Number, Field(ge=0, le=100)]
Rate = Annotated[Number, Field(ge=0)]
"""Of money or CO₂, for a kg."""
Count = Annotated[int, Field(strict=True, ge=1)]


class Section(BaseModel):
    """A table of the file. Keys may be in any letter case; unknown ones are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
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
        # pydantic adds the place in the file to ValueErrors only.
        try:
            section = validate(table)
            section._check()
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None
        return section

    def _check(self) -> None:
        """Refuses keys that are valid one by one, but do not go together."""


AnySection = TypeVar("AnySection", bound=BaseModel)


def validated(model: type[AnySection], table: Any, prefix: str = "") -> AnySection:
    """`model` from a parsed table, or a refusal that names each wrong key."""
    try:
        return model.model_validate(table)
    except ValidationError as errors:
        faults: dict[str, str] = {}
        for error in errors.errors():
            # Union members and validators appear in pydantic's locations; the file has neither.
            steps = [s for s in error["loc"] if not re.search(r"\[|^float$|^constrained", str(s))]
            path = "".join(f" #{s + 1}" if isinstance(s, int) else f".{s}" for s in steps)
            cause = error["msg"].removeprefix("Value error, ")
            if error["type"] == "missing":
                cause = "this is required."
            elif error["type"] != "value_error":
                secret = re.search("notify|webhook|token", path)  # The history keeps this message.
                found = "" if secret else f"; found {error['input']!r:.60}"
                cause = f"{cause[0].lower()}{cause[1:]}{found}."
            place = (prefix + path).lstrip(".")
            if not any(known.startswith(f"{place} #") for known in faults):
                faults.setdefault(place, cause)
        lines = [f"{place}: {cause}" if place else cause for place, cause in faults.items()]
        raise Refusal("\n".join(lines[:5])) from None
