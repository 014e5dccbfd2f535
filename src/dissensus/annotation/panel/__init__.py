"""What a full panel would say of an item, and what its next vote is worth."""
