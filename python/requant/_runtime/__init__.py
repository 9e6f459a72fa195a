"""A model in the C core: its instance, its entry points, the checking of a call's arguments, and traces."""
