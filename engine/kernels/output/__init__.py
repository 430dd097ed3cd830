"""The tables and the warnings."""
