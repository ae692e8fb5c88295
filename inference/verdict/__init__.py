"""Whether draws, or a PyMC model, agree with an exact posterior. docs/verdict.md has the method."""
