"""What scripts/api-docs needs around Doxygen: a filter for the headers, and a check."""
