/* Checks depthwise convolution, integer and float. */
#include "checker.h"
#include "conv_problem.h"

static bool check_type(rq_conv conv, rq_dtype type, rq_cpu cpu) {
  check_conv_values(&conv, type);
  return check_conv(&conv, cpu);
}

static rq_window long_window(int32_t most) {
  const int32_t kernel = check_one_in(2) ? 3 : (int32_t)check_int(1, 9);
  return check_window(RQ_CONV_DEPTHWISE, (int32_t)check_int(1, most), kernel, (int32_t)check_int(1, 2),
                      check_one_in(6) ? (int32_t)check_int(2, 9) : 1);
}

/* Several patches each way, and enough work to be divided among threads. */
static rq_conv large_shape(void) {
  rq_conv conv = check_conv_shape(RQ_CONV_DEPTHWISE);
  conv.rows = long_window(40);
  conv.cols = long_window(50);
  conv.groups = conv.in_channels = check_size(8);
  conv.out_channels = conv.in_channels * (check_one_in(4) ? 3 : 1);
  return conv;
}

/* A convolution over time, along either axis. Often the window takes the whole input, as in streaming. */
static rq_conv line_shape(void) {
  rq_conv conv = check_conv_shape(RQ_CONV_DEPTHWISE);
  const int32_t taps = (int32_t)check_int(1, 24);
  const rq_window line = check_one_in(2) ? long_window(300) : (rq_window){taps, 1, taps, 1, 1, 0};
  const rq_window point = check_window(RQ_CONV_DEPTHWISE, 1, 1, (int32_t)check_int(1, 2), 1);
  const bool is_column = !check_one_in(4);
  conv.rows = is_column ? line : point;
  conv.cols = is_column ? point : line;
  return conv;
}

CHECK(depthwise_integer) { return check_type(check_conv_shape(RQ_CONV_DEPTHWISE), check_code_type(), cpu); }
CHECK(depthwise_integer_large) { return check_type(large_shape(), check_code_type(), cpu); }
CHECK(depthwise_integer_line) { return check_type(line_shape(), check_code_type(), cpu); }
CHECK(depthwise_float) { return check_type(check_conv_shape(RQ_CONV_DEPTHWISE), RQ_FLOAT32, cpu); }
CHECK(depthwise_float_large) { return check_type(large_shape(), RQ_FLOAT32, cpu); }
