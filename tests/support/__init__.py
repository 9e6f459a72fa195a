"""What the tests share: graph builders, outside runtimes, comparisons and test data."""
