/* As much of <string.h> as the DSP has. */
#ifndef RQ_HEXAGON_DSP_STRING_H
#define RQ_HEXAGON_DSP_STRING_H

#include <stddef.h>

void *memcpy(void *restrict to, const void *restrict from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
size_t strlen(const char *text);

#endif
