"""Read tables that are not a tool's export, by proposing readings and ruling them out."""
