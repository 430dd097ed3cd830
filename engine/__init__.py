"""Numerics: a spec and frames in, frames out. No files, no printing."""
