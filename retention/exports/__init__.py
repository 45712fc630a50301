"""Evidence to take away: CSV files, inspection packs and disposal certificates."""
