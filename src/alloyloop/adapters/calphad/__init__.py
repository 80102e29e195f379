"""Equilibria from a user's thermodynamic database. `database` and `equilibrium` need pycalphad."""
