"""The keys of the shipped knowledge."""

from typing import TypedDict


class KnowledgeHeading(TypedDict):
    """One family, grade, law, model or property, as the list gives it."""

    kind: str
    """`family`, `grade`, `law`, `model` or `property`."""
    name: str
    title: str
    """A short description. For a grade, it is the nominal composition."""
    group: str
    """A grade's family, or the property that a law or model predicts. Otherwise it is empty."""


class KnowledgeEntry(KnowledgeHeading):
    """One family, grade, law, model or property, with all that is known of it."""

    facts: dict[str, str]
    """Sentences for a reader, by subject, such as `source`, `licence`, `range` and `error`."""
