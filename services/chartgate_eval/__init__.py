"""The grounding evaluation, and benchmarks."""
