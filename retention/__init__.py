"""Statutory retention and disposal of Japanese tax receipts."""
