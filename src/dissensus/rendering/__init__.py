"""Pages, tables, charts and CSV files in which users' text stays text."""
