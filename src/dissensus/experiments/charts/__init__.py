"""The charts: in a page as SVG, and for a paper as PDF, with their numbers as CSV."""
