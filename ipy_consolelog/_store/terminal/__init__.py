"""The store's terminal."""
