/* The registry of the reduction and normalization operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/reduce/reduce.h"

enum {
  FLOATS = RQ_F32 | RQ_F16,
  PLAIN = RQ_F32 | RQ_I32 | RQ_I64,
  NUMBERS = PLAIN | RQ_CODES,
  FLOAT_OR_BYTES = RQ_F32 | RQ_I8 | RQ_U8
};

/* clang-format off */
const rq_op rq_reduce_ops[] = {
  /* name                          inputs outputs types */
  {"ARG_MAX",                      2, 2,  1,      NUMBERS | RQ_B8,   rq_arg_extreme_prepare, rq_arg_extreme_run, RQ_REDUCE_MAX},
  {"ARG_MIN",                      2, 2,  1,      NUMBERS | RQ_B8,   rq_arg_extreme_prepare, rq_arg_extreme_run, RQ_REDUCE_MIN},
  {"CUMSUM",                       2, 2,  1,      PLAIN | RQ_I8,     rq_cumsum_prepare, rq_cumsum_run},
  {"INSTANCE_NORM",                3, 3,  1,      RQ_F32,            rq_instance_norm_prepare, rq_instance_norm_run},
  {"L2_NORMALIZATION",             1, 1,  1,      FLOAT_OR_BYTES,    rq_l2_normalization_prepare, rq_l2_normalization_run},
  {"LOCAL_RESPONSE_NORMALIZATION", 1, 1,  1,      RQ_F32,            rq_local_response_prepare, rq_local_response_run},
  {"LOG_SOFTMAX",                  1, 1,  1,      FLOAT_OR_BYTES,    rq_log_softmax_prepare, rq_log_softmax_run},
  {"MEAN",                         2, 2,  1,      NUMBERS,           rq_sum_prepare, rq_sum_run, RQ_REDUCE_MEAN},
  {"REDUCE_ALL",                   2, 2,  1,      RQ_B8,             rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MIN},
  {"REDUCE_ANY",                   2, 2,  1,      RQ_B8,             rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MAX},
  {"REDUCE_MAX",                   2, 2,  1,      NUMBERS | RQ_B8,   rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MAX},
  {"REDUCE_MIN",                   2, 2,  1,      NUMBERS | RQ_B8,   rq_extreme_prepare, rq_extreme_run, RQ_REDUCE_MIN},
  {"REDUCE_PROD",                  2, 2,  1,      NUMBERS,           rq_product_prepare, rq_product_run},
  {"RMS_NORM",                     2, 3,  1,      RQ_F32,            rq_rms_norm_prepare, rq_rms_norm_run},
  {"SEGMENT_SUM",                  2, 2,  1,      RQ_F32 | RQ_I32,   rq_segment_sum_prepare, rq_segments_run, RQ_SEGMENT_SUM},
  {"SOFTMAX",                      1, 1,  1,      FLOATS | RQ_CODES, rq_softmax_prepare, rq_softmax_run},
  {"SUM",                          2, 2,  1,      NUMBERS,           rq_sum_prepare, rq_sum_run, RQ_REDUCE_SUM},
  {"TOPK_V2",                      2, 2,  2,      NUMBERS,           rq_top_k_prepare, rq_top_k_run},
  {"UNIQUE",                       1, 1,  2,      NUMBERS,           rq_unique_prepare, rq_unique_run},
  {"UNSORTED_SEGMENT_MAX",         3, 3,  1,      RQ_F32 | RQ_I32,   rq_unsorted_segment_prepare, rq_segments_run, RQ_SEGMENT_MAX},
  {"UNSORTED_SEGMENT_MIN",         3, 3,  1,      RQ_F32 | RQ_I32,   rq_unsorted_segment_prepare, rq_segments_run, RQ_SEGMENT_MIN},
  {"UNSORTED_SEGMENT_PROD",        3, 3,  1,      RQ_F32 | RQ_I32,   rq_unsorted_segment_prepare, rq_segments_run, RQ_SEGMENT_PROD},
  {"UNSORTED_SEGMENT_SUM",         3, 3,  1,      RQ_F32 | RQ_I32,   rq_unsorted_segment_prepare, rq_segments_run, RQ_SEGMENT_SUM},
  {0},
};
/* clang-format on */
