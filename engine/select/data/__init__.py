"""The points as complete rows, in metres."""
