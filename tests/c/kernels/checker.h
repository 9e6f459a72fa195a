/* The kernel checker: holds each fast kernel against its reference, on every instruction set that the CPU
 * has.
 *
 *   check_kernels [--bench] [--seed N] [--rounds N] [--isa LEVEL] [NAME...]
 *
 * A check is one round: it draws a random problem, runs both sides and compares. Buffers lie against an
 * inaccessible page, so reading or writing one byte too far is a crash. */
#ifndef RQ_TESTS_CHECKER_H
#define RQ_TESTS_CHECKER_H

#include "base/cpu.h"
#include "base/status.h"

/* Runs one round with the kernels that `cpu` selects; false on a mismatch. */
typedef bool check_fn(rq_cpu cpu);
void check_register(const char *name, check_fn *check);

/* Defines a check and adds it to the checker. */
#define CHECK(name)                                                                               \
  static bool name(rq_cpu cpu);                                                                   \
  __attribute__((constructor)) static void register_##name(void) { check_register(#name, name); } \
  static bool name(rq_cpu cpu)

/* Uniform in [min, max]. */
int64_t check_int(int64_t min, int64_t max);
double check_real(double min, double max);
static inline bool check_one_in(int n) { return check_int(1, n) == 1; }

/* In [1, max], favouring sizes next to a vector's width. */
size_t check_size(size_t max);

/* Memory for this round, holding garbage. It ends at a guard page or, in some rounds, starts at one. */
void *check_buffer(size_t bytes);

/* As check_buffer, but aligned to RQ_ALIGNMENT, for packed weights and scratch. */
void *check_aligned_buffer(size_t bytes);

/* A buffer of random values: uniform, or only the type's extremes, or all one extreme. Floats lie in [-1,
 * 1]. */
void *check_values(rq_dtype dtype, size_t count);

/* Says what this round is trying; printed if it fails. */
RQ_PRINTF(1) void check_describe(const char *format, ...);

/* Wrap the calls that --bench should time. It plays each round a second time, in which these repeat their
 * statement and the verdict is ignored. Otherwise the statement runs once. */
#define TIME_KERNEL(...) TIME_SIDE(false, __VA_ARGS__)
#define TIME_REFERENCE(...) TIME_SIDE(true, __VA_ARGS__)
#define TIME_SIDE(is_reference, ...) \
  for (size_t calls = 0; check_calls_again(is_reference, calls); calls++) __VA_ARGS__
bool check_calls_again(bool is_reference, size_t calls);
bool check_is_timing(void);

/* These print the first difference. */
bool check_equal(rq_dtype dtype, const void *expected, const void *actual, size_t count);
bool check_close(const float *expected, const float *actual, size_t count, double tolerance);

#endif
