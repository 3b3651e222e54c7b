"""Checking a deployment from end to end, and qualifying its server."""
