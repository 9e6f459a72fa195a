"""The release's number. Sweep journals reuse only the rows that the same release wrote."""

__version__ = "0.2.0"
