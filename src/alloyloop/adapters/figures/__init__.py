"""Plots, as Plotly figures in plain data, and the offline pages that show them."""
