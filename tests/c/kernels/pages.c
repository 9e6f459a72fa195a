/* pages.h for Windows and for POSIX. */
#undef _POSIX_C_SOURCE  /* which hides MAP_ANONYMOUS */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include "pages.h"

#ifdef _WIN32
#include <windows.h>

size_t page_bytes(void) {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwPageSize;
}

char *reserve_pages(size_t bytes) { return VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_NOACCESS); }
bool open_pages(char *start, size_t bytes) { return VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE); }

void release_pages(char *start, size_t bytes) {
  (void)bytes;
  VirtualFree(start, 0, MEM_RELEASE);
}

#else
#include <sys/mman.h>
#include <unistd.h>

size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

char *reserve_pages(size_t bytes) {
  char *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

bool open_pages(char *start, size_t bytes) { return mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0; }
void release_pages(char *start, size_t bytes) { munmap(start, bytes); }

#endif
