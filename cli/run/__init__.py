"""From a spec to an artifact."""
