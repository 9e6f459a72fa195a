/* Portable bilinear interpolation: the reference loops, compiled for each method and type. */
#include "kernels/ref/bilinear.h"

void rq_bilinear_scalar(const rq_bilinear *bilinear, rq_tap row, const void *top, const void *bottom,
                        void *out, void *scratch) {
  if (bilinear->dtype == RQ_FLOAT32)
    rq_interpolate_row(RQ_BILINEAR_FLOAT, RQ_FLOAT32, bilinear, row, top, bottom, out);
  else if (bilinear->dtype == RQ_INT16)
    rq_interpolate_row(RQ_BILINEAR_Q10, RQ_INT16, bilinear, row, top, bottom, out);
  else if (bilinear->method == RQ_BILINEAR_Q10)
    rq_interpolate_row(RQ_BILINEAR_Q10, RQ_INT8, bilinear, row, top, bottom, out);
  else if (bilinear->method == RQ_BILINEAR_FLOAT)
    rq_interpolate_row(RQ_BILINEAR_FLOAT, RQ_UINT8, bilinear, row, top, bottom, out);
  else
    rq_bilinear_ref(bilinear, row, top, bottom, out, scratch);
}
