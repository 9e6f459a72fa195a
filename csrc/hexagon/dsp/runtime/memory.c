/* The C library's memory functions, and the allocator under base/memory.c. */
#include <stdint.h>
#include <string.h>

#include "base/numbers.h"
#include "base/os.h"
#include "hexagon/dsp/runtime/system.h"

typedef uint64_t __attribute__((may_alias)) word;

/* The DSP traps on a misaligned word. */
void *memcpy(void *restrict to, const void *restrict from, size_t bytes) {
  char *out = to;
  const char *in = from, *end = in + bytes;
  if (((uintptr_t)out | (uintptr_t)in) % sizeof(word) == 0)
    for (size_t words = bytes / sizeof(word); words--; out += sizeof(word), in += sizeof(word))
      *(word *)out = *(const word *)in;
  while (in < end) *out++ = *in++;
  return to;
}

/* The compiler calls the next two to copy a struct. */
void *memmove(void *to, const void *from, size_t bytes) {
  const bool forwards = (uintptr_t)to < (uintptr_t)from;
  for (size_t i = 0; i < bytes; i++) {
    const size_t at = forwards ? i : bytes - 1 - i;
    ((char *)to)[at] = ((const char *)from)[at];
  }
  return to;
}

void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t bytes) {
  return memcpy(to, from, bytes);
}

void *memset(void *to, int value, size_t bytes) {
  char *out = to, *end = out + bytes;
  if ((uintptr_t)out % sizeof(word) == 0)
    for (size_t words = bytes / sizeof(word); words--; out += sizeof(word))
      *(word *)out = (uint8_t)value * UINT64_C(0x0101010101010101);
  while (out < end) *out++ = (char)value;
  return to;
}

size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

/* A mapping takes whole 64 KiB pages, so small allocations are cut from chunks, in powers of two, and are
 * kept for reuse when freed. Each begins with this header. */
typedef struct allocation {
  _Alignas(RQ_ALIGNMENT) size_t bytes;
  struct allocation *next_free;
} allocation;

enum { LARGEST_SMALL_BITS = 16, CHUNK_BYTES = 1 << 20 };

static allocation *free_allocations[LARGEST_SMALL_BITS + 1];

static int size_class(size_t bytes) { return 32 - __builtin_clz(bytes - 1); }

static allocation *take_small(int bits) {
  static char *chunk;
  static size_t left;
  allocation *taken = free_allocations[bits];
  if (taken) {
    free_allocations[bits] = taken->next_free;
    return taken;
  }
  if (left < 1u << bits) {
    chunk = rq_dsp_map(CHUNK_BYTES, -1);
    left = chunk ? CHUNK_BYTES : 0;
    if (!chunk) return NULL;
  }
  left -= 1u << bits;
  return (allocation *)(chunk + left);
}

void *rq_os_alloc(size_t bytes) {
  if (bytes > SIZE_MAX - sizeof(allocation)) return NULL;
  bytes += sizeof(allocation);
  const int bits = size_class(bytes);
  allocation *taken = bits <= LARGEST_SMALL_BITS ? take_small(bits) : rq_dsp_map(bytes, -1);
  if (!taken) return NULL;
  taken->bytes = bytes;
  return taken + 1;
}

void rq_os_free(void *memory) {
  if (!memory) return;
  allocation *freed = (allocation *)memory - 1;
  const int bits = size_class(freed->bytes);
  if (bits > LARGEST_SMALL_BITS) {
    rq_dsp_unmap(freed, freed->bytes);
  } else {
    freed->next_free = free_allocations[bits];
    free_allocations[bits] = freed;
  }
}
