"""Sampling, the verdict on draws, losses, estimates, rankings and decisions."""
