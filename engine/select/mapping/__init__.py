"""A selection's model at every cell of a grid, and where it can be trusted."""
