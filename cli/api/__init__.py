"""Compare analysis choices on evidence they were not fitted to."""
