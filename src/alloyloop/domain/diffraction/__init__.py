"""X-ray patterns: their peaks, and the lattices that explain them."""
