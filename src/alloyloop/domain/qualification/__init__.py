"""From the best sample to a specification: the aim, its window, and the evidence for both."""
