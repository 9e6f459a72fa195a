#include "ops/table.h"

#include "ops/reduce/reduce.h"

enum { NUMBERS = RQ_F32 | RQ_CODES | RQ_I32 | RQ_I64, FLOAT_OR_BYTES = RQ_F32 | RQ_I8 | RQ_U8 };

/* clang-format off */
const rq_op rq_reduce_ops[] = {
  /* name                          inputs outputs types */
  {"LOG_SOFTMAX",                  1, 1,  1,      FLOAT_OR_BYTES,    rq_log_softmax_prepare, rq_log_softmax_run},
  {"MEAN",                         2, 2,  1,      NUMBERS,           rq_sum_prepare, rq_sum_run, RQ_REDUCE_MEAN},
  {"REDUCE_ALL",                   2, 2,  1,      RQ_B8,             rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MIN},
  {"REDUCE_ANY",                   2, 2,  1,      RQ_B8,             rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MAX},
  {"REDUCE_MAX",                   2, 2,  1,      NUMBERS | RQ_B8,   rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MAX},
  {"REDUCE_MIN",                   2, 2,  1,      NUMBERS | RQ_B8,   rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MIN},
  {"REDUCE_PROD",                  2, 2,  1,      NUMBERS,           rq_product_prepare, rq_product_run},
  {"SOFTMAX",                      1, 1,  1,      RQ_F32 | RQ_CODES, rq_softmax_prepare, rq_softmax_run},
  {"SUM",                          2, 2,  1,      NUMBERS,           rq_sum_prepare, rq_sum_run, RQ_REDUCE_SUM},
  {0},
};
/* clang-format on */
