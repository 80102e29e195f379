"""The design space: which alloys and treatments a campaign may propose, and their rules."""
