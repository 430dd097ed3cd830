"""One self-contained page about artifacts. Only `analyses` knows what any of them holds."""
