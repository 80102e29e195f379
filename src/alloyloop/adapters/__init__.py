"""The outside world: files, labs, plots and pages."""
