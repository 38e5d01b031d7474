"""The process that records one job. Each backend's `main` starts it, so it imports no backend."""
