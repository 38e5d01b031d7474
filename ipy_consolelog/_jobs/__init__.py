"""Jobs. These modules and each backend's `options` run in the submitter; the rest in the runner."""
