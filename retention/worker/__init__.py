"""The django-q2 cluster, which wakes the outbox and keeps the schedules."""
