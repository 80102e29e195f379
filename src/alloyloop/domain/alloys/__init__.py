"""Elements, compositions, formulas, descriptors and phase labels."""
