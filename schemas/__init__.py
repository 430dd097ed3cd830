"""What things are: specs, tables, manifests, fingerprints and the refusal."""
