"""What every model shares: its interface, its settings, its decoder and its storage."""
