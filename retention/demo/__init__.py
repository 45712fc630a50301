"""Sample tenants to try the product on, loaded by the commands that a user would run."""
