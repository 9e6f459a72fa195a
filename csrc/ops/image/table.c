#include "ops/table.h"

#include "ops/image/image.h"

enum { ACTIVATIONS = RQ_F32 | RQ_CODES };

/* clang-format off */
const rq_op rq_image_ops[] = {
  /* name                          inputs outputs types */
  {"AVERAGE_POOL_2D",              1, 1,  1,      ACTIVATIONS,   rq_pool_2d_prepare, rq_pool_2d_run, RQ_POOL_AVERAGE},
  {"L2_POOL_2D",                   1, 1,  1,      RQ_F32,        rq_pool_2d_prepare, rq_pool_2d_run, RQ_POOL_L2},
  {"MAX_POOL_2D",                  1, 1,  1,      ACTIVATIONS,   rq_pool_2d_prepare, rq_pool_2d_run, RQ_POOL_MAX},
  {0},
};
/* clang-format on */
