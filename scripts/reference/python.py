"""The Python reference, from the signatures and docstrings of the public API."""

from collections.abc import Iterator

import griffe

import alloyloop
from reference.source import one_line, package, table

_CONTRACTS = {
    "Adding a lab": "adapters.labs.protocol",
    "Adding a file format": "adapters.instruments.protocol",
}


def pages() -> dict[str, str]:
    root = package()
    public = [root[name].final_target for name in alloyloop.__all__]
    records = [found for found in public if found.is_class and _is_a_record(found)]
    classes = [found for found in public if found.is_class and found not in records]
    classes.remove(campaign := root["Campaign"].final_target)
    calls = ["# Python API", *_description(root)]
    calls += _class(campaign, "##", with_methods=True)
    # The other classes have attributes to read. Their methods are for alloyloop's own use.
    calls += [part for found in classes for part in _class(found, "##")]
    calls += ["## Functions", *(p for f in public if f.is_function for p in _function(f, "###"))]
    arguments = [found for found in _own_members(root["arguments"]) if found.is_attribute]
    calls += ["## Types of arguments", _fields(arguments, "Type")]
    results = [
        "# Result fields",
        "These are plain dicts in the [Python API](python.md). `--json` prints the same keys.",
        *(part for found in records for part in _class(found, "##")),
    ]
    plug_ins = ["# Plug-in contracts"]
    for title, path in _CONTRACTS.items():
        plug_ins += [f"## {title}", f"`alloyloop.{path}`", *_description(root[path])]
        own_classes = (found for found in _own_members(root[path]) if found.is_class)
        for found in own_classes:
            plug_ins += _class(found, "###", with_methods=True)
    texts = {"python": calls, "fields": results, "plug-ins": plug_ins}
    return {f"reference/{n}.md": "\n\n".join(filter(None, parts)) for n, parts in texts.items()}


def _is_a_record(found: griffe.Class) -> bool:
    return isinstance(getattr(alloyloop, found.name), type) and issubclass(
        getattr(alloyloop, found.name), dict
    )


def _own_members(owner: griffe.Object) -> list[griffe.Object]:
    """The public members that a module or class defines or inherits, without imported names."""
    inherited = (member.final_target for member in owner.inherited_members.values())
    own = (member for member in owner.members.values() if not member.is_alias)
    return [member for member in (*inherited, *own) if not member.name.startswith("_")]


def _class(found: griffe.Class, level: str, with_methods: bool = False) -> Iterator[str]:
    members = _own_members(found)
    yield f"{level} {found.name}"
    yield from _description(found)
    yield _fields([member for member in members if member.is_attribute], "Field")
    for method in members:
        if with_methods and method.is_function:
            yield from _function(method, f"{level}#")


def _fields(attributes: list[griffe.Attribute], title: str) -> str:
    rows = [
        (
            f"`{field.name}`",
            f"`{holds}`" if (holds := _holds(field)) else "",
            field.docstring.value if field.docstring else "",
        )
        for field in attributes
    ]
    return table((title, "Holds", "Meaning"), rows) if rows else ""


def _holds(field: griffe.Attribute) -> str:
    """An attribute's type or value. A member of an enum is its name in lower case."""
    written = str(field.annotation or field.value or "")
    return f'"{field.name.lower()}"' if written == "auto()" else written


def _function(function: griffe.Function, level: str) -> Iterator[str]:
    if not function.docstring:
        raise ValueError(f"{function.path} has no docstring.")
    yield f"{level} {function.name}"
    yield f"```python\n{_signature(function)}\n```"
    yield from _description(function)


def _signature(function: griffe.Function) -> str:
    """The signature on one line, or with a line for each parameter if it is long."""
    words, is_keyword_only = [], False
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        word = f"{parameter.name}: {parameter.annotation}"
        if parameter.kind is griffe.ParameterKind.var_positional:
            word, is_keyword_only = f"*{word}", True
        elif parameter.default is not None:
            word += f" = {parameter.default}"
        if parameter.kind is griffe.ParameterKind.keyword_only and not is_keyword_only:
            words.append("*")
            is_keyword_only = True
        words.append(word)
    inner = ", ".join(words)
    if len(inner) > 50:
        inner = "\n" + "".join(f"    {word},\n" for word in words)
    return f"{function.name}({inner}) -> {function.returns}"


def _description(found: griffe.Object) -> Iterator[str]:
    """The paragraphs of a docstring, with its arguments, result and errors."""
    if not found.docstring:
        return
    options = {"returns_multiple_items": False, "returns_named_value": False, "warnings": False}
    for section in found.docstring.parse("google", **options):
        match section:
            case griffe.DocstringSectionText():
                yield section.value
            case griffe.DocstringSectionParameters() | griffe.DocstringSectionAttributes():
                yield "\n".join(f"- `{p.name}`: {one_line(p.description)}" for p in section.value)
            case griffe.DocstringSectionReturns():
                yield f"**Returns:** {one_line(section.value[0].description)}"
            case griffe.DocstringSectionRaises() | griffe.DocstringSectionWarns():
                verb = section.kind.value.capitalize()
                for error in section.value:
                    yield f"**{verb} `{error.annotation}`:** {one_line(error.description)}"
            case _:
                raise ValueError(f"{found.path}: a section of kind {section.kind} is not written.")
