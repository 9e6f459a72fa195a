/* The registry of the pooling, resizing and detection operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/image/image.h"

enum { ACTIVATIONS = RQ_F32 | RQ_CODES };

/* clang-format off */
const rq_op rq_image_ops[] = {
  /* name                          inputs outputs types */
  {"AVERAGE_POOL_2D",              1, 1,  1,      ACTIVATIONS,       rq_pool_2d_prepare, rq_pool_2d_run, RQ_POOL_AVERAGE},
  {"L2_POOL_2D",                   1, 1,  1,      RQ_F32,            rq_pool_2d_prepare, rq_pool_2d_run, RQ_POOL_L2},
  {"MAX_POOL_2D",                  1, 1,  1,      ACTIVATIONS,       rq_pool_2d_prepare, rq_pool_2d_run, RQ_POOL_MAX},
  {"NON_MAX_SUPPRESSION_V4",       5, 5,  2,      RQ_F32,            rq_non_max_suppression_prepare, rq_non_max_suppression_run},
  {"NON_MAX_SUPPRESSION_V5",       6, 6,  3,      RQ_F32,            rq_non_max_suppression_prepare, rq_non_max_suppression_run},
  {"RESIZE_BILINEAR",              2, 2,  1,      ACTIVATIONS,       rq_resize_bilinear_prepare, rq_resize_run},
  {"RESIZE_NEAREST_NEIGHBOR",      2, 2,  1,      RQ_ANY_VALUES,     rq_resize_nearest_prepare, rq_resize_run},
  {"TFLite_Detection_PostProcess", 3, 3,  4,      ACTIVATIONS,       rq_detection_prepare, rq_detection_run, .flags = RQ_OP_CUSTOM},
  {0},
};
/* clang-format on */
