"""The visits, the rules and the folds, checked and made into arrays."""
