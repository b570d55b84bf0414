"""Speed and memory, measured beside peers. Run with `python -m benchmarks [name ...]`."""
