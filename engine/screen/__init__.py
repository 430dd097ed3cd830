"""A screening rule, rated against a planned roster."""
