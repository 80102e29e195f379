"""What campaign.toml may say, with a module for each group of sections."""
