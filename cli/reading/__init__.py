"""From a path to a typed table, with the means to say where each row came from."""
