"""Ridge fits from Gram matrices, their held-out scores and their curves."""
