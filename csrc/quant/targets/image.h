/* How each target resizes and pools codes. A zeroed row is LiteRT's reference. */
#ifndef RQ_QUANT_TARGETS_IMAGE_H
#define RQ_QUANT_TARGETS_IMAGE_H

#include "base/dtype.h"
#include "quant/target.h"

typedef struct {
  bool bilinear_q11;        /* 8-bit types take RQ_BILINEAR_Q11, provided that the size is constant */
  bool bilinear_by_corner;  /* otherwise uint8 takes RQ_BILINEAR_BY_CORNER */
  rq_dtypes nearest_in_q16; /* without either option, these types step through the input in fixed point */
  bool litert_pool_limits;  /* but for an 8-bit MAX_POOL_2D, pools round their activation's limits as LiteRT
                               does */
} rq_image_rules;

extern const rq_image_rules rq_image_rules_of[RQ_TARGET_COUNT];

#endif
