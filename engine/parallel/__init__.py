"""The task map."""
