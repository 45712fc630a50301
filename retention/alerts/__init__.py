"""What needs a person, and how they are called: dead letters, orphans, alerts and mail."""
