/* The kernel checker's random values, guarded buffers, comparisons, stopwatch and main loop. */
#include "checker.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/numbers.h"
#include "base/os.h"
#include "pages.h"

enum { MAX_CHECKS = 128, MAX_BUFFERS = 256 };

static struct {
  const char *name;
  check_fn *run;
} checks[MAX_CHECKS];
static size_t check_count;

static struct {
  char *start;
  size_t bytes;
} mappings[MAX_BUFFERS];
static size_t mapping_count;

static uint64_t random_state;
static bool guard_in_front;
static char description[1024];

static struct {
  bool running;
  double batch_start, best_batch;
  double seconds[2]; /* of one call, summed over a check's rounds: the kernel's and the reference's */
} stopwatch;

static void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "check_kernels: %s\n", what);
  exit(2);
}

void check_register(const char *name, check_fn *check) {
  require(check_count < MAX_CHECKS, "too many checks");
  checks[check_count].name = name;
  checks[check_count++].run = check;
}

/* SplitMix64. */
static uint64_t random_bits(void) {
  uint64_t z = random_state += 0x9e3779b97f4a7c15U;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
  z = (z ^ z >> 27) * 0x94d049bb133111ebU;
  return z ^ z >> 31;
}

int64_t check_int(int64_t min, int64_t max) {
  return (int64_t)((uint64_t)min + random_bits() % ((uint64_t)max - (uint64_t)min + 1));
}

double check_real(double min, double max) {
  return min + (max - min) * ldexp((double)(random_bits() >> 11), -53);
}

size_t check_size(size_t max) {
  const int64_t near_width = ((int64_t)1 << check_int(0, 7)) + check_int(-1, 1);
  const bool fits = near_width >= 1 && near_width <= (int64_t)max;
  return (size_t)(fits && check_one_in(2) ? near_width : check_int(1, (int64_t)max));
}

void *check_buffer(size_t bytes) {
  const size_t page = page_bytes(), usable = rq_round_up(bytes, page);
  char *start = reserve_pages(usable + 2 * page);
  require(start && mapping_count < MAX_BUFFERS, "out of buffers");
  require(!usable || open_pages(start + page, usable), "cannot open a buffer");
  mappings[mapping_count].start = start;
  mappings[mapping_count++].bytes = usable + 2 * page;
  return memset(start + page + (guard_in_front ? 0 : usable - bytes), (int)check_int(1, 255), bytes);
}

void *check_aligned_buffer(size_t bytes) { return check_buffer(rq_size_aligned(bytes)); }

void *check_values(rq_dtype dtype, size_t count) {
  void *values = check_buffer(count * rq_dtype_size(dtype));
  const int64_t min = rq_dtype_min(dtype), max = rq_dtype_max(dtype), style = check_int(0, 7);
  for (size_t i = 0; i < count; i++) {
    const bool high = style == 0 || (style == 2 && check_one_in(2));
    if (dtype == RQ_FLOAT32)
      ((float *)values)[i] = (float)check_real(-1, 1);
    else
      rq_store_int(dtype, values, i, style > 2 ? check_int(min, max) : high ? max : min);
  }
  return values;
}

void check_describe(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(description, sizeof description, format, arguments);
  va_end(arguments);
}

bool check_equal(rq_dtype dtype, const void *expected, const void *actual, size_t count) {
  for (size_t i = 0; i < count && !stopwatch.running; i++) {
    const int64_t want = rq_load_int(dtype, expected, i), got = rq_load_int(dtype, actual, i);
    if (want == got) continue;
    printf("element %zu of %zu is %" PRId64 ", not %" PRId64 "\n", i, count, got, want);
    return false;
  }
  return true;
}

bool check_close(const float *expected, const float *actual, size_t count, double tolerance) {
  for (size_t i = 0; i < count && !stopwatch.running; i++) {
    const float want = expected[i], got = actual[i];
    if (want == got || fabs((double)want - got) <= tolerance || (isnan(want) && isnan(got))) continue;
    printf("element %zu of %zu is %.9g, not %.9g\n", i, count, got, want);
    return false;
  }
  return true;
}

bool check_is_timing(void) { return stopwatch.running; }

/* Takes the best of a few batches of calls, since the first fills the caches and any may be interrupted. */
bool check_calls_again(bool is_reference, size_t calls) {
  enum { BATCH = 8, BATCHES = 3 };
  if (!stopwatch.running) return calls == 0;
  if (calls % BATCH) return true;
  const double now = rq_now();
  stopwatch.best_batch = calls ? fmin(stopwatch.best_batch, now - stopwatch.batch_start) : INFINITY;
  stopwatch.batch_start = now;
  if (calls < BATCH * BATCHES) return true;
  stopwatch.seconds[is_reference] += stopwatch.best_batch / BATCH;
  return false;
}

static bool run_round(size_t check, rq_cpu cpu, uint64_t seed) {
  random_state = seed;
  guard_in_front = check_one_in(4);
  description[0] = '\0';
  const bool passed = checks[check].run(cpu);
  for (; mapping_count; mapping_count--)
    release_pages(mappings[mapping_count - 1].start, mappings[mapping_count - 1].bytes);
  return passed;
}

static void time_check(size_t check, rq_cpu cpu, uint64_t first_seed, uint64_t rounds) {
  stopwatch.seconds[0] = stopwatch.seconds[1] = 0;
  stopwatch.running = true;
  for (uint64_t seed = first_seed; seed < first_seed + rounds; seed++) run_round(check, cpu, seed);
  stopwatch.running = false;
  const double kernel = 1e9 * stopwatch.seconds[0] / (double)rounds,
               reference = 1e9 * stopwatch.seconds[1] / (double)rounds;
  if (kernel == 0) return;
  printf("  %-26s%12.0f", checks[check].name, kernel);
  if (reference > 0) printf("%16.0f%8.1f", reference, reference / kernel);
  putchar('\n');
}

static bool run_check(size_t check, rq_cpu cpu, uint64_t first_seed, uint64_t rounds, bool bench) {
  for (uint64_t seed = first_seed; seed < first_seed + rounds; seed++) {
    if (run_round(check, cpu, seed)) continue;
    printf("FAILED %s on %s, --seed %" PRIu64 ": %s\n", checks[check].name, rq_cpu_name(cpu), seed,
           description);
    return false;
  }
  if (bench) time_check(check, cpu, first_seed, rounds);
  return true;
}

static bool is_selected(const char *name, char **words, int count) {
  for (int i = 0; i < count; i++)
    if (strstr(name, words[i])) return true;
  return count == 0;
}

int main(int argc, char **argv) {
  const bool bench = argc > 1 && strcmp(argv[1], "--bench") == 0;
  uint64_t seed = 1, rounds = bench ? 30 : 300;
  const char *only_level = NULL;
  int next = 1 + bench;
  for (; next + 1 < argc && argv[next][0] == '-'; next += 2) {
    if (strcmp(argv[next], "--seed") == 0)
      seed = strtoull(argv[next + 1], NULL, 10);
    else if (strcmp(argv[next], "--rounds") == 0)
      rounds = strtoull(argv[next + 1], NULL, 10);
    else if (strcmp(argv[next], "--isa") == 0)
      only_level = argv[next + 1];
    else
      require(false, "usage: check_kernels [--bench] [--seed N] [--rounds N] [--isa LEVEL] [NAME...]");
  }

  static const char *const levels[] = {"scalar", "avx2",  "avxvnni", "avx512bw",
                                       "avx512", "armv8", "neon",    "i8mm"};
  size_t passed = 0, failed = 0;
  for (size_t level = 0; level < RQ_COUNT_OF(levels); level++) {
    rq_cpu cpu;
    if (only_level && strcmp(only_level, levels[level]) != 0) continue;
    if (rq_cpu_capped(levels[level], &cpu) != RQ_OK || strcmp(rq_cpu_name(cpu), levels[level]) != 0) continue;
    printf("checking %s\n", levels[level]);
    if (bench) printf("  %-26s%12s%16s%8s\n", "mean of the rounds", "kernel, ns", "reference, ns", "ratio");
    fflush(stdout);
    for (size_t i = 0; i < check_count; i++)
      if (is_selected(checks[i].name, argv + next, argc - next))
        ++*(run_check(i, cpu, seed, rounds, bench) ? &passed : &failed);
  }
  printf("kernels: %zu passed, %zu failed\n", passed, failed);
  return failed || !passed;
}
