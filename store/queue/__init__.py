"""The job queue: runs, leases and recovery."""
