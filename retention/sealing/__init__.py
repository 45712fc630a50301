"""What is done with seals: the daily round, verification, and the review of a restore."""
