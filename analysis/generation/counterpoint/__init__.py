"""The default engine: a second voice decoded over the whole movement."""
