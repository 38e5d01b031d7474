"""The store's runs."""
