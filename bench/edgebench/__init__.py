"""The benchmark. rows.py says what is measured, and docs/performance.md how."""
