"""`footprint`: what a model costs on a microcontroller, in flash, arena and multiply-adds."""
