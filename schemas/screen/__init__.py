"""What `heldout screen` is asked."""
