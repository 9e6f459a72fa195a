/* Intersection over union (IoU) of two bounding boxes, for non-maximum suppression. */
#include "ops/image/boxes.h"

#include <math.h>

static float area(const rq_box *box) { return fabsf(box->y2 - box->y1) * fabsf(box->x2 - box->x1); }

static float lesser(float a, float b) { return b < a ? b : a; }
static float greater(float a, float b) { return b > a ? b : a; }

static float overlap_length(float a1, float a2, float b1, float b2) {
  return greater(lesser(greater(a1, a2), greater(b1, b2)) - greater(lesser(a1, a2), lesser(b1, b2)), 0);
}

float rq_box_overlap(const rq_box *a, const rq_box *b) {
  if (area(a) <= 0 || area(b) <= 0) return 0;
  const float intersection =
      overlap_length(a->y1, a->y2, b->y1, b->y2) * overlap_length(a->x1, a->x2, b->x1, b->x2);
  return intersection / (area(a) + area(b) - intersection);
}
