#include "hexagon/dsp/runtime/system.h"

#include <stdint.h>

enum { READ = 63, WRITE = 64, EXIT_GROUP = 94, MUNMAP = 215, MMAP2 = 222 };
enum { INTERRUPTED = -4, READ_AND_WRITE = 3, SHARED = 1, PRIVATE_AND_ANONYMOUS = 0x22 };

/* Failures come back as small negative numbers. The sixth argument is always 0. */
static long system_call(long number, long a, long b, long c, long d, long e) {
  register long r6 __asm__("r6") = number, r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c,
                   r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = 0;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r6), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
  return r0;
}

static bool transfer(long number, int fd, uintptr_t data, size_t bytes) {
  while (bytes) {
    const long done = system_call(number, fd, (long)data, (long)bytes, 0, 0);
    if (done == INTERRUPTED) continue;
    if (done <= 0) return false;
    data += done;
    bytes -= done;
  }
  return true;
}

bool rq_dsp_read(int fd, void *data, size_t bytes) { return transfer(READ, fd, (uintptr_t)data, bytes); }
bool rq_dsp_write(int fd, const void *data, size_t bytes) {
  return transfer(WRITE, fd, (uintptr_t)data, bytes);
}

void *rq_dsp_map(size_t bytes, int fd) {
  const long address =
      system_call(MMAP2, 0, (long)bytes, READ_AND_WRITE, fd < 0 ? PRIVATE_AND_ANONYMOUS : SHARED, fd);
  return address < 0 && address > -4096 ? NULL : (void *)address;
}

void rq_dsp_unmap(void *memory, size_t bytes) { system_call(MUNMAP, (long)memory, (long)bytes, 0, 0, 0); }

int main(void);

__attribute__((used)) static void run_main(void) { system_call(EXIT_GROUP, main(), 0, 0, 0, 0); }

/* Vectors on the stack need it aligned to their size. */
__asm__(
    ".text\n"
    ".globl _start\n"
    "_start:\n"
    "  r29 = and(r29, #-128)\n"
    "  call run_main\n");
