"""The spec of `heldout kernels`, and the tables that it reads."""
