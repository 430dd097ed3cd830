"""What `heldout rules` is asked."""
