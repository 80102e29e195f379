"""Choosing the next batch."""
