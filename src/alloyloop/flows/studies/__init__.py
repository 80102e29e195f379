"""Questions to settle before a sample is spent."""
