"""Who is calling, and what they were granted."""
