/* The microkernels of float32 convolution: GEMM, depthwise, and the Winograd transforms. None can fail,
 * allocate or keep state, and each computes an output by the same operations wherever it lies in a call,
 * so that results do not depend on how work is divided. */
#ifndef RQ_KERNELS_CONV_FLOAT_MICROKERNELS_H
#define RQ_KERNELS_CONV_FLOAT_MICROKERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "base/cpu.h"

/* c = clamp(bias + a * w). Row r of c is at c + c_rows[r]. Row r of a is in pieces of `run_depth` values, at
 * a + a_rows[r] + runs[i]; there may be none. The weights come in aligned panels of `panel_width` columns,
 * the last padded with zeros; a panel is a row of biases, then a row of weights for each value in a
 * row of a.
 *
 * Columns that fill no more than a half or a quarter of one panel may be spread over 2 or 4 adjacent lanes
 * each. A row of weights then serves that many values of a, which must divide `run_depth`, and a column's
 * lanes are added up at the end. */
typedef struct {
  size_t rows, cols, run_count, run_depth;
  size_t spread; /* 1, 2 or 4 */
  const float *a, *panels;
  float *c;
  const size_t *a_rows, *c_rows, *runs;
  float min, max;
} rq_float_product;

enum { RQ_CODE_PANEL_WIDTH = 64, RQ_MAX_CODE_ROWS = 2 };

/* Columns of weights, each of which is a code times its column's scale. The last panel is padded with zeros.
 */
typedef struct {
  float bias[RQ_CODE_PANEL_WIDTH], scales[RQ_CODE_PANEL_WIDTH];
  int8_t codes[][RQ_CODE_PANEL_WIDTH]; /* for each value in a row of a */
} rq_code_panel;

/* c = clamp(bias + a * w) for one such panel, rounded just as an rq_float_product without spread is. */
typedef struct {
  size_t rows, cols, depth;
  const float *a; /* its rows follow one another */
  const rq_code_panel *panel;
  float *c;
  size_t c_stride;
  float min, max;
} rq_code_product;

/* A run of adjacent depthwise outputs whose windows have the same taps inside the input. */
typedef struct {
  size_t pixels, channels, tap_rows, tap_cols; /* there may be no taps */
  const float *input;                          /* under the first tap of the first pixel */
  size_t pixel_stride, tap_row_stride, tap_col_stride;
  const float *bias, *weights; /* from the first tap; both padded to whole vectors and aligned */
  size_t weight_row_stride, weight_col_stride;
  float *output;
  float min, max;
} rq_float_depthwise_run;

/* Winograd's F(2x2, 3x3) turns 4x4 input pixels into 16 points, and 16 products of points into 2x2
 * outputs. */
enum { RQ_WINOGRAD_POINTS = 16 };

typedef struct {
  const char *dense_name, *winograd_name, *depthwise_name, *weight_only_name;
  size_t lanes, panel_width;
  void (*multiply)(const rq_float_product *product);
  void (*multiply_by_codes)(const rq_code_product *product); /* NULL where it would not pay */
  void (*depthwise)(const rq_float_depthwise_run *run);
  /* `pixels` and `outputs` list pixels row by row. Each point has room for whole vectors. */
  void (*to_points)(size_t channels, const float *const pixels[16], float *points, size_t point_stride);
  void (*from_points)(size_t channels, const float *points, size_t point_stride, float *const outputs[4],
                      float min, float max);
} rq_float_kernels;

extern const rq_float_kernels rq_float_scalar, rq_float_avx2, rq_float_avx512, rq_float_neon;

/* The fastest that `cpu` allows, or NULL. */
const rq_float_kernels *rq_choose_float_kernels(rq_cpu cpu);

#endif
