"""A model in the C core: its engine, its entry points, the checking of a call's arguments, and traces."""
