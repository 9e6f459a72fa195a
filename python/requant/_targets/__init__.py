"""The runtimes that requant reproduces: their names, what they cover, and the backends that offload."""
