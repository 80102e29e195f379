"""The candidates of a campaign."""
