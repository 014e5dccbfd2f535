"""A report's charts, which are embedded in its page as SVG and saved as PDF and CSV."""
