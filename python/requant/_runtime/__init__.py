"""One call of a model in the C core: its entry point, its checked arguments and its trace."""
