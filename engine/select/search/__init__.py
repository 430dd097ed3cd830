"""Forward selection by cross-validation, and its score on rows that it never saw."""
