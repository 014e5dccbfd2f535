"""The multi-task model: a Lightning module and data module, the network and its heads."""
