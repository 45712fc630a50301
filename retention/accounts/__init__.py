"""Who may sign in, and as what. The log knows people by id alone."""
