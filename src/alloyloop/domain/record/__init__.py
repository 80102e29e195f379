"""What has happened in a campaign, and the rules for what may happen next."""
