"""The keys of [lab] that belong to one kind of lab."""

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabSpec
from alloyloop.domain.spec.sections import AnySection, Section, validated


class NoSettings(Section):
    pass


def lab_settings(model: type[AnySection], spec: Spec) -> AnySection:
    extra = spec.lab.model_extra or {}
    if unknown := [key for key in extra if key.lower() not in model.model_fields]:
        hint = nearest(unknown[0], [*LabSpec.model_fields, *model.model_fields])
        raise Refusal(f'lab: unknown key "{unknown[0]}" for a {spec.lab.kind} lab.{hint}')
    return validated(model, extra, "lab")
