"""Everything that touches files or the terminal."""

__version__ = "0.2.0"
