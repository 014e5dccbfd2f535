"""A run: its identity, the loop that fills its folder, and its typed record."""
