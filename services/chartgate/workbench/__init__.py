"""Writing, testing and comparing site policies: what `chartgate policy` does."""
