"""The store's logs."""
