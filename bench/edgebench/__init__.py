"""The benchmark. rows.py says what is measured, and docs/inside/performance.md how."""
