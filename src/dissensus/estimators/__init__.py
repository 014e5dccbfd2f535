"""The parts that all models share: their interface, settings, decoder and storage."""
