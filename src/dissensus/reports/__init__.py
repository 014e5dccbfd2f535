"""Pages, charts and tables for people to read."""
