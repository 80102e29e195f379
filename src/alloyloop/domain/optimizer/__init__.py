"""The batches after the first."""
