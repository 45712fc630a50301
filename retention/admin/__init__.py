"""The console. Records are read-only; every change is a named action that calls a use case."""
