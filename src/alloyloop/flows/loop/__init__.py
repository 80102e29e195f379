"""The tick and its stages."""
