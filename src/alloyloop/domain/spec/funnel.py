"""[[tests]]: measurements that are too dear for every sample."""

from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue

from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.lab import LabSpec
from alloyloop.domain.spec.sections import Count, Name, Section, validated

_SHARED_SETTINGS = ("url", "token_env", "token_header", "timeout")


class DearTest(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w -]{0,59}$")]
    """It is part of a sheet's file name."""
    measures: Annotated[
        tuple[Name, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)
    ] = Field(min_length=1)
    per_batch: Annotated[Count, Field(le=500)]
    lab: dict[str, JsonValue] | None = None
    """The keys of [lab] for an instrument that runs it. Without them, it goes out as a sheet."""
    delay: Annotated[int, Field(strict=True, ge=0)] = 0
    """By how many rounds a simulated or table lab holds its results back."""

    def lab_beside(self, own: LabSpec) -> LabSpec:
        """Where its orders go. It inherits only the address, so it can never make a sample."""
        if own.is_imaginary:
            return own
        folders = {"inbox": own.inbox, "outbox": own.outbox}
        if self.lab is None:
            return validated(LabSpec, folders)
        settings = (own.model_extra or {}) if self.lab.get("kind", own.kind) == own.kind else {}
        shared = {key: value for key, value in settings.items() if key in _SHARED_SETTINGS}
        found = validated(LabSpec, {"kind": own.kind} | shared | self.lab | folders, "lab")
        if not found.is_instrument:
            raise Refusal("lab needs the kind and url of an instrument. Leave it out for a sheet.")
        asked = found.model_extra or {}
        if asked.keys() <= {*_SHARED_SETTINGS} or asked.items() <= settings.items():
            raise Refusal('lab must say how the test is run, like lab = { action = "tension" }.')
        return found
