"""Read-only execution of a user's SQL, under time and size limits."""
