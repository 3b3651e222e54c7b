"""Known facts for each patient, from the raw files. It judges the gateway, so it shares no code with it."""
