"""The benchmarks. Run them with tests/bench/run."""
