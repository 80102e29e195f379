"""From rows of results to recorded facts."""
