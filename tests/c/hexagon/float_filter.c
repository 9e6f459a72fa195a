/* Built for Hexagon: reads pairs of floats, and writes for each a / b, sqrt(a), a * b and a + b. */
#include "hexagon/dsp/runtime/system.h"

int main(void) {
  float in[2];
  while (rq_dsp_read(0, in, sizeof in)) {
    const float out[] = {in[0] / in[1], __builtin_sqrtf(in[0]), in[0] * in[1], in[0] + in[1]};
    if (!rq_dsp_write(1, out, sizeof out)) return 1;
  }
  return 0;
}
