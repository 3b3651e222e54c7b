"""Records built anew from an allow-list. table.py says what survives; docs/deidentification.md says why."""
