"""Benchmarks. Run them with scripts/bench, which isolates them from the network."""
