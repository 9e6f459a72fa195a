/* Virtual memory, for buffers that lie against a page which faults. */
#ifndef RQ_TESTS_PAGES_H
#define RQ_TESTS_PAGES_H

#include <stdbool.h>
#include <stddef.h>

size_t page_bytes(void);

/* Pages that fault until they are opened for reading and writing, or NULL. */
char *reserve_pages(size_t bytes);
bool open_pages(char *start, size_t bytes);
void release_pages(char *start, size_t bytes);

#endif
