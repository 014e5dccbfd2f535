"""A module for each annotation tool's export, and the code that they share."""
