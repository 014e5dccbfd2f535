"""The spans that annotators marked: in a cell, in a table, or in a tool's export."""
