"""The command-line interface. Commands import their dependencies lazily, for fast startup."""
