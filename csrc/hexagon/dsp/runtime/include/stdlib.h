/* As much of <stdlib.h> as the DSP has. */
#ifndef RQ_HEXAGON_DSP_STDLIB_H
#define RQ_HEXAGON_DSP_STDLIB_H

#include <stddef.h>

int posix_memalign(void **memory, size_t alignment, size_t bytes);
void free(void *memory);

#endif
