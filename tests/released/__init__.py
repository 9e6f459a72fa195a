"""What requant has released, and the tests that hold it to that."""

from pathlib import Path

RELEASE = Path(__file__).with_name("0.1.0")
