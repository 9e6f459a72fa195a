/* Maps bytes through a table of 256. Every function from 8-bit codes to 8-bit codes comes down to this. */
#ifndef RQ_KERNELS_LOOKUP_H
#define RQ_KERNELS_LOOKUP_H

#include "base/cpu.h"

enum { RQ_LOOKUP_ENTRIES = 256 };

/* out[i] = table[in[i]], for any `count`. Nothing need be aligned; `out` is `in` or does not overlap it. */
typedef void rq_lookup_fn(const uint8_t *table, size_t count, const uint8_t *in, uint8_t *out);

rq_lookup_fn rq_lookup_scalar, rq_lookup_avx2, rq_lookup_avx512, rq_lookup_neon;

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_lookup_fn *run;
} rq_lookup_kernel;

/* Never NULL: the scalar kernel is also the reference. */
const rq_lookup_kernel *rq_choose_lookup(rq_cpu cpu);

#endif
