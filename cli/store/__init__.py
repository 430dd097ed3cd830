"""An artifact's folder: opening it, writing it whole, and guarding what it replaces."""
