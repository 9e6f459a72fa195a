/* The reference kernel of bilinear interpolation. Its loops are in ref/bilinear.h.
 * [LiteRT internal/reference/resize_bilinear.h ResizeBilinear]
 * [LiteRT internal/reference/resize_bilinear.h ResizeBilinearInteger] */
#include "kernels/ref/bilinear.h"

void rq_bilinear_ref(const rq_bilinear *bilinear, rq_tap row, const void *top, const void *bottom, void *out,
                     void *scratch) {
  (void)scratch;
  rq_interpolate_row(bilinear->method, bilinear->dtype, bilinear, row, top, bottom, out);
}
