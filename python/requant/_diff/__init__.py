"""`diff`: holds tensors that were recorded on a device against a target's arithmetic."""
