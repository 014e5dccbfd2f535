"""The shapes of a plain table, and the question that lists them."""
