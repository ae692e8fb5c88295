"""Plots, the HTML report, and the summaries that the report and the terminal share."""
