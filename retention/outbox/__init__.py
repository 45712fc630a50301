"""Work owed after a commit."""
