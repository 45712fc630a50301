"""Cloud Tasks and Cloud Scheduler, which wake the outbox where no worker stays running."""
