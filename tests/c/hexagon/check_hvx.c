/* Holds each HVX microkernel against the scalar one. Built for Hexagon and run under qemu, it prints a line
 * for each kernel and exits with the number that differ.
 *
 * Inputs lie against an unmapped page, at either end, so a read outside their vectors is a crash. Outputs lie
 * between guard bytes. */
#include <string.h>

#include "base/numbers.h"
#include "base/status.h"
#include "hexagon/dsp/runtime/system.h"
#include "kernels/hvx/microkernels.h"
#include "requant/requant.h"

enum { ROUNDS = 250, PAGE = 1 << 16, INPUTS = 6, OUTPUT_BYTES = 3584, MAX_COUNT = 3 * RQ_HVX_BYTES };

static uint32_t state = 1;
static uint8_t *pages[INPUTS];
static size_t pages_used;

static uint32_t random_word(void) {
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}

static uint32_t below(uint32_t limit) { return (uint32_t)((uint64_t)random_word() * limit >> 32); }

/* In [1, max], and often next to a multiple of 32. */
static size_t random_size(size_t max) {
  return rq_clamp(below(2) ? below(max + 1) : below(max / 32 + 1) * 32 + below(3) - 1, 1, max);
}

/* Of every magnitude, and often an extreme. */
static int32_t random_int(void) {
  static const int32_t extremes[] = {INT32_MIN, INT32_MAX, 0, -1};
  return below(8) ? (int32_t)random_word() >> below(32) : extremes[below(4)];
}

static int32_t random_mantissa(void) {
  return below(8) ? (int32_t)(random_word() >> (1 + below(31))) : INT32_MAX;
}

/* Uniform bytes, or only 0 and 255, or only 255. */
static void *random_input(size_t bytes, size_t alignment) {
  const size_t slack = below(2) ? 0 : below(RQ_HVX_BYTES / alignment) * alignment;
  uint8_t *data = pages[pages_used++] + (below(2) ? slack : PAGE - bytes - slack);
  const uint32_t kind = below(4);
  for (size_t i = 0; i < bytes; i++) data[i] = kind > 1 ? random_word() : kind ? below(2) * 255 : 255;
  return data;
}

/* Gains that keep sums of about `bits` bits unsaturated, or anything. */
static void randomize_channels(rq_hvx_channels *channels, int bits) {
  const bool wild = !below(3);
  for (size_t c = 0; c < RQ_HVX_WORDS; c++) {
    channels->bias[c] = wild ? random_int() : (int32_t)random_word() >> 16;
    channels->shift[c] = below(wild ? 32 : 2);
    channels->mantissa[c] = wild ? random_mantissa() : (int32_t)(random_word() >> (bits - 6));
  }
}

/* Each draws a problem and runs it with `kernels`. The same state gives the same problem. */
static void lookup(const rq_hvx_kernels *kernels, void *out) {
  const size_t count = random_size(MAX_COUNT);
  kernels->lookup(random_input(256, 1), count, random_input(count, 1), out);
}

static void add(const rq_hvx_kernels *kernels, void *out) {
  const size_t count = random_size(MAX_COUNT);
  const rq_hvx_sum sum = {(int16_t)(random_int() >> 16), (int16_t)(random_int() >> 16), random_int(),
                          below(16)};
  kernels->add(count, random_input(count, 1), random_input(count, 1), &sum, out);
}

static void requantize(const rq_hvx_kernels *kernels, void *out) {
  const size_t count = random_size(MAX_COUNT);
  int32_t *in = random_input(count * sizeof *in, sizeof *in);
  for (size_t i = 0; i < count; i++) in[i] = random_int();
  kernels->requantize(count, in, &(rq_hvx_gain){random_int(), random_mantissa(), below(32), below(256)}, out);
}

static const void *random_patches(rq_patches *p) {
  *p = (rq_patches){.dtype = RQ_UINT8, .rows = 1 + below(3), .cols = 1 + below(3), .count = 1 + below(2)};
  p->col_stride = p->channels = random_size(MAX_COUNT);
  p->window_stride = (1 + below(2)) * p->channels;
  const size_t row_bytes = (p->count - 1) * p->window_stride + p->cols * p->channels;
  p->row_stride = row_bytes + below(2) * p->channels;
  return random_input((p->rows - 1) * p->row_stride + row_bytes, 1);
}

static void max_pool(const rq_hvx_kernels *kernels, void *out) {
  rq_patches patches;
  kernels->max_pool(&patches, random_patches(&patches), 0, 255, out);
}

static void sum_pool(const rq_hvx_kernels *kernels, void *out) {
  rq_patches patches;
  kernels->sum_pool(&patches, random_patches(&patches), out);
}

static const rq_hvx_panel *random_product(rq_hvx_tile *tile) {
  tile->depth_groups = 1 + below(16);
  for (size_t r = 0; r < RQ_HVX_TILE_ROWS; r++) {
    tile->rows[r] = random_input(4 * tile->depth_groups, 4);
    tile->offsets[r] = random_int() >> below(2) * 16;
  }
  rq_hvx_panel *panel = random_input(sizeof *panel + tile->depth_groups * RQ_HVX_BYTES, 64);
  randomize_channels(&panel->channels, 20);
  return panel;
}

static void gemm(const rq_hvx_kernels *kernels, void *out) {
  rq_hvx_tile tile;
  kernels->gemm(&tile, random_product(&tile), out);
}

static void gemm_sums(const rq_hvx_kernels *kernels, void *out) {
  rq_hvx_tile tile;
  kernels->gemm_sums(&tile, random_product(&tile), out);
}

static void depthwise(const rq_hvx_kernels *kernels, void *out) {
  const size_t taps = 1 + below(INPUTS - 1), first = below(2) * RQ_HVX_BYTES,
               count = random_size(RQ_HVX_BYTES);
  const uint8_t *pixels[INPUTS];
  rq_hvx_filter *filter = random_input(sizeof *filter + taps * sizeof filter->weights[0], 64);
  for (size_t i = 0; i < RQ_COUNT_OF(filter->channels); i++) randomize_channels(&filter->channels[i], 16);
  for (size_t tap = 0; tap < taps; tap++) {
    pixels[tap] = random_input(first + count, 1);
    for (size_t c = 0; c < RQ_HVX_BYTES; c++)
      filter->weights[tap][c] = rq_clamp((int32_t)below(600) - 300, -255, 255);
  }
  kernels->depthwise(taps, pixels, first, count, filter, out);
}

typedef void problem_fn(const rq_hvx_kernels *kernels, void *out);

static bool agrees(problem_fn *problem) {
  _Alignas(RQ_HVX_BYTES) static uint8_t outputs[2][OUTPUT_BYTES];
  const size_t offset = RQ_HVX_BYTES + 4 * below(RQ_HVX_WORDS);
  const uint32_t start = state;
  for (size_t side = 0; side < 2; side++) {
    state = start;
    pages_used = 0;
    memset(outputs[side], 0xA5, OUTPUT_BYTES);
    problem(side ? &rq_hvx_vector_kernels : &rq_hvx_scalar_kernels, outputs[side] + offset);
  }
  for (size_t i = 0; i < OUTPUT_BYTES; i++)
    if (outputs[0][i] != outputs[1][i]) return false;
  return true;
}

int main(void) {
  static const struct {
    const char *name;
    problem_fn *problem;
  } checks[] = {{"lookup", lookup},     {"add", add},   {"requantize", requantize}, {"max_pool", max_pool},
                {"sum_pool", sum_pool}, {"gemm", gemm}, {"gemm_sums", gemm_sums},   {"depthwise", depthwise}};
  uint8_t *memory = rq_dsp_map((2 * INPUTS + 1) * PAGE, -1);
  for (size_t i = 0; i <= INPUTS; i++) rq_dsp_unmap(memory + 2 * i * PAGE, PAGE);
  for (size_t i = 0; i < INPUTS; i++) pages[i] = memory + (2 * i + 1) * PAGE;

  int failures = 0;
  for (size_t i = 0; i < RQ_COUNT_OF(checks); i++) {
    int passed = 0;
    while (passed < ROUNDS && agrees(checks[i].problem)) passed++;
    failures += passed < ROUNDS;
    rq_add_message("%s: %s after %d rounds\n", checks[i].name, passed < ROUNDS ? "DIFFERS" : "equal", passed);
  }
  rq_dsp_write(1, rq_error_message(), strlen(rq_error_message()));
  return failures;
}
