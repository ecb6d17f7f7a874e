"""Jobs: handlers, the claim loop, the embedded runner and Celery."""
