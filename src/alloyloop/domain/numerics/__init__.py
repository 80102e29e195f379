"""Numerical methods that know nothing of alloys."""
