"""Questions, right answers and scoring. This judges the gateway, so it shares no code with it."""
