#include "script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/status.h"
#include "requant/requant.h"

void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "it does not hold that %s; the last error was: %s\n", what, rq_error_message());
  abort();
}

void *script_memory(script *in, size_t count, size_t size) {
  void *memory = rq_region_alloc(&in->memory, count, size);
  require(memory, "the fuzzer has memory");
  return memory;
}

uint8_t script_byte(script *in) { return in->next < in->end ? *in->next++ : 0; }

static uint32_t read_word(script *in) {
  uint32_t word = 0;
  for (int shift = 0; shift < 32; shift += 8) word |= (uint32_t)script_byte(in) << shift;
  return word;
}

int32_t script_number(script *in) {
  static const int32_t edges[] = {-128,    -129,      255,           256,      257,     1024,
                                  32767,   32768,     -32768,        65535,    1 << 16, 1 << 20,
                                  1 << 30, INT32_MAX, INT32_MAX - 1, INT32_MIN};
  const uint8_t byte = script_byte(in);
  return byte < 224 ? byte - 16 : byte < 255 ? edges[byte % RQ_COUNT_OF(edges)] : (int32_t)read_word(in);
}

float script_real(script *in) {
  const uint32_t bits = read_word(in);
  float real;
  memcpy(&real, &bits, sizeof real);
  return real;
}

const char *script_text(script *in) {
  const size_t length = strnlen((const char *)in->next, (size_t)(in->end - in->next));
  const char *text = memcpy(script_memory(in, length + 1, 1), in->next, length);
  in->next += length;
  script_byte(in);
  return text;
}

const int32_t *script_numbers(script *in, size_t *count) {
  *count = script_byte(in);
  int32_t *numbers = script_memory(in, *count, sizeof *numbers);
  for (size_t i = 0; i < *count; i++) numbers[i] = script_number(in);
  return numbers;
}

void *script_values(script *in, rq_dtype dtype, size_t count) {
  const size_t size = rq_dtype_size(dtype), listed = script_byte(in);
  char *values = script_memory(in, count + listed, size);
  uint64_t state = count;
  for (size_t i = 0; i < listed || i < count; i++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    if (listed && i >= listed)
      memcpy(values + i * size, values + (i - listed) * size, size);
    else if (dtype == RQ_FLOAT32)
      ((float *)values)[i] = listed ? script_real(in) : (float)(int32_t)(state >> 32) * 0x1p-30F;
    else
      rq_store_int(dtype, values, i, listed ? script_number(in) : (int64_t)state >> (size > 2 ? 52 : 40));
  }
  return rq_region_copy(&in->memory, values, count, size); /* of the exact size, for the sanitizer */
}
