/* How a target resizes and pools codes. */
#ifndef RQ_TARGETS_RULES_IMAGE_H
#define RQ_TARGETS_RULES_IMAGE_H

#include "base/dtype.h"

typedef struct {
  /* 8-bit types take RQ_BILINEAR_Q11, provided that the size is constant.
   * [XNNPACK indirection.c xnn_indirection_init_resize_bilinear2d_hwc_q11] */
  bool bilinear_q11;
  /* Otherwise uint8 takes RQ_BILINEAR_BY_CORNER, or RQ_BILINEAR_FUSED where multiply-adds are fused.
   * [LiteRT internal/optimized/resize_bilinear.h ResizeBilinearGenericSmallChannel] */
  bool bilinear_by_corner;
  /* Without either option, these types move through the input in fixed point.
   * [LiteRT internal/optimized/optimized_ops.h ResizeNearestNeighbor] */
  rq_dtypes nearest_in_q16;
  /* A detector's uint8 scores are dequantized in vectors of 8, which scale the zero point on its own. Their
   * tail does not, so equal codes need not tie. [LiteRT internal/optimized/optimized_ops.h Dequantize] */
  bool scores_in_vectors;
} rq_image_rules;

#endif
