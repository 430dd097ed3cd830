"""A model's columns, whether they can be fitted, and their Gram matrices."""
