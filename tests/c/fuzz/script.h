/* Reads a fuzzer's bytes as a script of small numbers, so that most mutations still describe something.
 * tests/fuzz/script.py writes the same encoding. A script that has run out reads as zeros. */
#ifndef RQ_TESTS_FUZZ_SCRIPT_H
#define RQ_TESTS_FUZZ_SCRIPT_H

#include "base/memory.h"

typedef struct {
  const uint8_t *next, *end;
  rq_region memory; /* holds all that is read; free it at the end */
} script;

uint8_t script_byte(script *in);

/* One byte for -16 to 207 or for a value at the edge of some type; 255 announces four bytes. */
int32_t script_number(script *in);
float script_real(script *in);

/* Ends with a zero byte. */
const char *script_text(script *in);

/* A byte that counts them, then numbers. */
const int32_t *script_numbers(script *in, size_t *count);

/* `count` values that repeat a short list from the script or, if that is empty, are pseudo-random. */
void *script_values(script *in, rq_dtype dtype, size_t count);

/* Zeroed; never NULL. */
void *script_memory(script *in, size_t count, size_t size);

/* Makes the fuzzer report a failure unless `holds`. */
void require(bool holds, const char *what);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
