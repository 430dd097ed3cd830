"""Folds that respect space: blocks, their least size, and the user's own."""
