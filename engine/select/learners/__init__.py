"""Models that predict held-out rows. None knows of scores, stopping rules or outputs."""
