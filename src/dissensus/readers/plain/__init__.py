"""The readings of a plain table, and the question that lists them."""
