"""What `heldout select` is asked."""
