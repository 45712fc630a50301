#!/usr/bin/env python3
"""Run a Retention Console command. `python manage.py help` lists them."""

from retention_console.cli import main

if __name__ == "__main__":
    main()
