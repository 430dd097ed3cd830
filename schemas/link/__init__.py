"""The specs of `heldout link`, and the tables that they read."""
