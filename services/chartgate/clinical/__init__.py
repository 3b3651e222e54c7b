"""Pure functions from records to what a reader wants to know."""
