"""Executing jobs: the claim loop, its supervisor, child processes and Celery."""
