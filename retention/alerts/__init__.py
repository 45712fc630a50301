"""What needs a person: dead letters and orphans."""
