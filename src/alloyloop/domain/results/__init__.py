"""From the cells of a table to recorded measurements."""
