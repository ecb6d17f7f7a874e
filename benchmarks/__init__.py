"""Speed and quality benchmarks. Run a module with `python -m benchmarks.NAME`."""
