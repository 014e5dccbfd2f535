"""A file for each annotation tool's export, and how they are told apart."""
