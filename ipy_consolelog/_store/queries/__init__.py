"""The store's queries."""
