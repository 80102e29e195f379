"""What is learnt from the results: properties and phase."""
