"""`make bench`: how fast the real gateway is, beside a peer that has no gates."""
