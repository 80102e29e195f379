"""The campaign database: an event log, and tables of the facts in it."""
