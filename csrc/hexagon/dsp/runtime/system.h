/* The system calls of a Hexagon Linux program that has no C library. It starts at `int main(void)`. */
#ifndef RQ_HEXAGON_DSP_SYSTEM_H
#define RQ_HEXAGON_DSP_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

/* False unless all the bytes were moved. */
bool rq_dsp_read(int fd, void *data, size_t bytes);
bool rq_dsp_write(int fd, const void *data, size_t bytes);

/* The start of the file `fd`, shared, or fresh memory if `fd` is -1. NULL on failure. */
void *rq_dsp_map(size_t bytes, int fd);
void rq_dsp_unmap(void *memory, size_t bytes);

#endif
