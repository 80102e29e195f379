"""The search: choosing the alloys of the next batch, and the samples to test."""
