"""`compare`: runs two models on the same data, and says why they differ."""
