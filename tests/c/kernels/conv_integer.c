/* Checks integer dense and transposed convolution: the indirect GEMM and Winograd engines. */
#include "checker.h"
#include "conv_problem.h"

static bool check_integers(rq_conv conv, rq_cpu cpu) {
  check_conv_values(&conv, check_code_type());
  return check_conv(&conv, cpu);
}

/* Now and then stretches a problem until it takes several patches and threads. */
static rq_conv sometimes_large(rq_conv conv) {
  if (!check_one_in(12)) return conv;
  const int64_t products = conv.kind == RQ_CONV_TRANSPOSED ? 500000 : 2000000;
  const int64_t pixels = rq_clamp(products / (int64_t)(conv.batch * rq_conv_weight_count(&conv)), 1, 12000);
  const int64_t rows = check_one_in(2) ? check_int(1, 3) : check_int(1, rq_min(pixels, 200));
  const rq_window y = conv.rows, x = conv.cols;
  conv.rows = check_window(conv.kind, (int32_t)rows, y.kernel, y.stride, y.dilation);
  conv.cols = check_window(conv.kind, (int32_t)(pixels / rows + 1), x.kernel, x.stride, x.dilation);
  return conv;
}

CHECK(conv_dense) { return check_integers(sometimes_large(check_conv_shape(RQ_CONV_DENSE)), cpu); }

CHECK(conv_transposed) { return check_integers(sometimes_large(check_conv_shape(RQ_CONV_TRANSPOSED)), cpu); }

/* Deep enough to overflow 32 bits with int16 inputs. */
CHECK(conv_matrix) {
  const rq_window one = {1, 1, 1, 1, 1, 0};
  rq_conv conv = {.kind = RQ_CONV_DENSE, .groups = 1, .rows = one, .cols = one};
  conv.batch = check_size(check_one_in(2) ? 3 : 24);
  conv.in_channels = check_size(check_one_in(2) ? 130 : 1500);
  conv.out_channels = check_size(conv.batch < 4 ? 140 : 40);
  conv.weights_by_row = check_one_in(3);
  return check_integers(conv, cpu);
}

/* Shapes that suit Winograd's method, some so deep that its sums come close to their limit. */
CHECK(conv_3x3) {
  const bool deep = check_one_in(8);
  rq_conv conv = {.kind = RQ_CONV_DENSE, .batch = check_one_in(6) ? 2 : 1, .groups = 1};
  conv.in_channels = deep ? (size_t)check_int(224, 230) : 4 + check_size(30);
  conv.out_channels = deep ? 16 : 4 + check_size(30);
  const int32_t rows = (int32_t)check_int(3, deep ? 8 : 14),
                cols = deep ? 12 : (int32_t)check_size(400 / rows);
  conv.rows = check_window(conv.kind, rows, 3, 1, check_one_in(5) ? (int32_t)check_int(2, 4) : 1);
  conv.cols = check_window(conv.kind, cols, 3, 1, check_one_in(5) ? (int32_t)check_int(2, 4) : 1);
  check_conv_values(&conv, check_one_in(4) ? RQ_UINT8 : RQ_INT8);
  return check_conv(&conv, cpu);
}
