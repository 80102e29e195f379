"""The models of properties and of phase that are learnt from a campaign's results."""
