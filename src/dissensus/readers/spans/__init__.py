"""Read the spans that annotators marked, from a cell, a table or a tool's export."""
