"""The runner: the detached process that records a job on any backend. Start with `start`.

Each backend's `main` calls `start.run`, so nothing here imports a backend. `protocol` says what a
backend must provide, and `recording` is the loop that drives one. `takeover` resumes the log of a
runner that has gone, and `companions` lets one runner record many jobs. `serving` talks to the
process that launched the runner.
"""
