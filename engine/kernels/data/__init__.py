"""The recordings on their clocks, and the slots that a model retains."""
