/* How a target resizes and pools codes. */
#ifndef RQ_TARGETS_RULES_IMAGE_H
#define RQ_TARGETS_RULES_IMAGE_H

#include "base/dtype.h"

typedef struct {
  bool bilinear_q11;        /* 8-bit types take RQ_BILINEAR_Q11, provided that the size is constant */
  bool bilinear_by_corner;  /* otherwise uint8 takes RQ_BILINEAR_BY_CORNER */
  rq_dtypes nearest_in_q16; /* without either option, these types step through the input in fixed point */
} rq_image_rules;

#endif
