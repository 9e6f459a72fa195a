#include "kernels/statistics_loops.h"

void rq_tally_avx2(const rq_tally *tally, size_t count, const rq_reals *reference,
                   const rq_reals *candidate) {
  tally_values(tally, count, reference, candidate);
}
