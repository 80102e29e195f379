"""What campaign.toml may say. Each module has the classes of one group of tables.

The manual's spec reference is written from the docstrings of these classes and their fields, so a
link in one is relative to docs/reference.
"""
