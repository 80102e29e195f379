"""Drafting a spec from a lab's own table. Each guess is marked in the draft's comments."""
