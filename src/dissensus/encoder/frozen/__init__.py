"""What layers that do not learn give for a text, and its cache."""
