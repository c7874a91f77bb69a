"""What has been computed, and when it may be used again."""
