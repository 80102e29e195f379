"""Drafting a spec from a lab's own table. Whatever is guessed is said in its comments."""
