"""Forward selection on spatially blocked folds."""
