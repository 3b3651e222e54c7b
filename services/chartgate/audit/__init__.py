"""The keyed hash chain of calls."""
