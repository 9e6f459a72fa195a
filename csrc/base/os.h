/* What the core takes from the operating system, threads apart: the clock, memory and shared libraries.
 * base/os/ has one implementation for POSIX and one for Windows. */
#ifndef RQ_BASE_OS_H
#define RQ_BASE_OS_H

#include "requant/types.h"

/* Seconds on a monotonic clock. */
double rq_now(void);

/* Memory aligned to RQ_ALIGNMENT, or NULL. All but base/memory.c use rq_alloc. */
void *rq_os_alloc(size_t bytes);
void rq_os_free(void *memory);

/* Loads the shared library at `path`, which is UTF-8 on Windows. On NULL, the system's reason has been added
 * to this thread's message. Opening a library twice gives the same handle, to be closed twice. */
void *rq_library_open(const char *path);
void *rq_library_symbol(void *library, const char *name); /* NULL if it has none */
void rq_library_close(void *library);

#endif
