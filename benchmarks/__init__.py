"""The commands behind the figures in docs/benchmarks. Run one as `python -m benchmarks.NAME`."""
