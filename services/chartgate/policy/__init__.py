"""OPA: its decisions, its bundle and its process."""
