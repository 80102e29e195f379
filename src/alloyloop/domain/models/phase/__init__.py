"""Whether an alloy will form the wanted phase."""
