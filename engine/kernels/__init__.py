"""Event-kernel models compared on common evidence."""
