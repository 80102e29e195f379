"""The keys of [lab] that belong to one kind of lab."""

from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabSpec
from alloyloop.domain.spec.sections import AnySection, SpecSection, validated


class NoSettings(SpecSection):
    """The settings of a kind of lab that has no keys of its own."""


def lab_settings(model: type[AnySection], spec: Spec) -> AnySection:
    """The keys of `[lab]` that belong to its kind, as a `model`. Refuses a wrong or unknown key."""
    extra = spec.lab.model_extra or {}
    if unknown := [key for key in extra if key.lower() not in model.model_fields]:
        hint = nearest(unknown[0], [*LabSpec.model_fields, *model.model_fields])
        cause = f'unknown key "{unknown[0]}" for a {spec.lab.kind} lab.{hint}'
        raise Refusal(cause, place=Place("lab"))
    return validated(model, extra, "lab")
