"""The science and the rules of a campaign: no files, clock, network or database."""
