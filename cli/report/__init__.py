"""One self-contained page about artifacts. It knows nothing of any one analysis."""
