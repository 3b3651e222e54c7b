"""The ways in which an agent can be given a chart."""
