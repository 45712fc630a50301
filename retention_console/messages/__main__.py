"""`make messages`: bring the catalogue up to date, and list what is left to translate."""

import sys

from retention_console.messages import CATALOGUE, extracting

messages = extracting.needed()
extracting.update(messages)
faults = extracting.faults(messages, extracting.read())
summary = f"{len(faults)} left to translate in {CATALOGUE.relative_to(extracting.ROOT)}"
sys.stdout.writelines(f"{line}\n" for line in (*faults, summary))
