"""The literature models that ship with alloyloop. docs/prior-knowledge.md gives the credit."""
