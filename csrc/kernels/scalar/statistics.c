#include "kernels/statistics_loops.h"

void rq_tally_scalar(const rq_tally *tally, size_t count, const rq_reals *reference,
                     const rq_reals *candidate) {
  tally_values(tally, count, reference, candidate);
}

void rq_decode(const rq_reals *values, size_t first, size_t count, double *reals) {
  decode(values, first, count, reals);
}

void rq_mark_codes(size_t count, const uint8_t *codes, size_t channels, bool (*seen)[256]) {
  for (size_t first = 0; first < count; first += channels) {
    const size_t n = rq_min_size(channels, count - first);
    for (size_t channel = 0; channel < n; channel++) seen[channel][codes[first + channel]] = true;
  }
}
