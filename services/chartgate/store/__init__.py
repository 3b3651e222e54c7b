"""What cursors and handles point to."""
