"""Statutory retention and disposal of Japanese tax receipts."""

OLDEST_POSTGRES = 15  # the major version
