#include "checker.h"
#include "conv_problem.h"

static bool check_integers(rq_conv conv, rq_cpu cpu) {
  check_conv_values(&conv, check_code_type());
  return check_conv(&conv, cpu);
}

CHECK(conv_dense) { return check_integers(check_conv_shape(RQ_CONV_DENSE), cpu); }

CHECK(conv_transposed) { return check_integers(check_conv_shape(RQ_CONV_TRANSPOSED), cpu); }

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
