"""One file's bytes as columns, a module for each format."""
