"""Calculations that use no lab time: backtests, seed comparisons, CALPHAD and phase models."""
