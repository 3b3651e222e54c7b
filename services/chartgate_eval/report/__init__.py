"""The results, as JSON, as a page, and for a blind review."""
