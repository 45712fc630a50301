"""The HTTP API. Thin: parse, authorise, call a use case, show."""
