"""The reference of campaign.toml, from the classes that validate it and their docstrings."""

import inspect
import json
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_origin

from alloyloop.adapters.labs.madsci import MadsciSettings
from alloyloop.adapters.labs.service_settings import ServiceSettings
from alloyloop.adapters.labs.simulated import SimulatedSettings
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.spec.sections import SpecSection
from reference.source import field_text

_LABS = {"simulated": SimulatedSettings, "madsci": MadsciSettings, "http": ServiceSettings}
_TYPES = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "`true` or `false`",
}
_ENDS = {
    "minimum": "from",
    "exclusiveMinimum": "above",
    "maximum": "up to",
    "exclusiveMaximum": "to below",
}

Schema = dict[str, Any]


def pages() -> dict[str, str]:
    introduction, subsections = _description(Spec)
    tables = [name for name in Spec.model_fields if name == "formulas" or _table_in(Spec, name)]
    parts = ["# Spec reference", introduction, "## Top level"]
    parts += [_key(Spec, name) for name in Spec.model_fields if name not in tables]
    for name in tables:
        parts += _table(Spec, name, name, "##")
        if name == "lab":
            for kind, settings in _LABS.items():
                parts += [f'### `kind = "{kind}"`', *_contents(settings, "lab", "###")]
    return {"reference/spec.md": _joined([*parts, subsections.replace("### ", "## ")])}


def _table(parent: type[SpecSection], name: str, path: str, level: str) -> Iterator[str]:
    """The heading and the paragraphs of the table that one field of `parent` holds."""
    container = get_origin(parent.model_fields[name].annotation)
    model = _table_in(parent, name)
    if model and container is dict:
        path += ".NAME"
    yield f"{level} `[[{path}]]`" if container is tuple else f"{level} `[{path}]`"
    schema = _schema(parent)["properties"][name]
    most = schema.get("maxItems") or schema.get("maxProperties")
    introduction, *rest = _contents(model, path, level) if model else [_meaning(parent, name)]
    yield introduction
    if most:
        yield f"A spec may have up to {most} of them."
    yield from rest


def _contents(model: type[SpecSection], path: str, level: str) -> Iterator[str]:
    """A table's introduction, its keys, its subsections, and the tables inside it."""
    introduction, subsections = _description(model)
    yield introduction
    # Objectives and limits share these, so they are given once.
    shared = Property.model_fields if model is not Property and issubclass(model, Property) else {}
    if shared:
        names = ", ".join(f"`{name}`" for name in shared)
        yield f"It takes the keys of [`[[properties]]`](#properties) ({names}), and these:"
    yield from (_key(model, name) for name in model.model_fields if name not in shared)
    yield subsections
    for name in model.model_fields:
        if _table_in(model, name):
            yield from _table(model, name, f"{path}.{name}", level + "#")


def _description(model: type[SpecSection]) -> tuple[str, str]:
    """The class's own docstring: the text before its first subsection, and the subsections."""
    introduction, mark, rest = inspect.cleandoc(model.__doc__ or "").partition("\n### ")
    return introduction, mark + rest


def _key(model: type[SpecSection], name: str) -> str:
    """One key: a line with its type, range and default, and then its meaning."""
    field, schema = model.model_fields[name], _schema(model)
    facts = [_type(schema["properties"][name], schema.get("$defs", {}))]
    if field.is_required():
        facts.append("required")
    elif field.default not in (None, (), {}, ""):
        facts.append(f"default {_value(field.default)}")
    return _joined([f"**`{name}`** ({'; '.join(facts)})", _meaning(model, name)])


@cache
def _schema(model: type[SpecSection]) -> Schema:
    return model.model_json_schema()


def _meaning(model: type[SpecSection], name: str) -> str:
    text = field_text(model, name)
    if not text:
        raise ValueError(f"The key {model.__name__}.{name} has no docstring.")
    return text


def _table_in(model: type[SpecSection], name: str) -> type[SpecSection] | None:
    """The class of the table, or of the tables, that a field holds."""
    waiting = [model.model_fields[name].annotation]
    while waiting:
        annotation = waiting.pop()
        if SpecSection in getattr(annotation, "__mro__", ()) and not get_origin(annotation):
            return annotation
        waiting += get_args(annotation)
    return None


def _type(schema: Schema, definitions: Schema, plural: bool = False) -> str:
    """A JSON schema in words, like `table of numbers from 0 up to 100`."""
    ending = "s" if plural else ""
    if "$ref" in schema:
        return _type(definitions[schema["$ref"].rpartition("/")[2]], definitions, plural)
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return " or ".join(_type(option, definitions, plural) for option in options)
    if "enum" in schema or "const" in schema:
        return " or ".join(map(_value, schema.get("enum") or [schema["const"]]))
    if "prefixItems" in schema:
        return f"pair{ending} of {_type(schema['prefixItems'][0], definitions, True)}"
    if schema.get("type") == "array":
        most = f"up to {schema['maxItems']:,} " if "maxItems" in schema else ""
        return f"list{ending} of {most}{_type(schema['items'], definitions, True)}"
    if schema.get("type") == "object":
        values = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")]
        if isinstance(values[0], dict):
            return f"table{ending} of {_type(values[0], definitions, True)}"
        return f"table{ending}"
    ends = [f"{words} {_end(schema[key])}" for key, words in _ENDS.items() if key in schema]
    return " ".join([_TYPES.get(schema.get("type", ""), "value") + ending, *ends])


def _end(number: float) -> str:
    return "2⁶³" if number == 2**63 else f"{number:,.10g}"


def _value(value: object) -> str:
    return f"`{json.dumps(value, ensure_ascii=False)}`"


def _joined(paragraphs: list[str]) -> str:
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph)
