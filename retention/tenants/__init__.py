"""Tenants, their fiscal years, and the terms that are counted from them."""
