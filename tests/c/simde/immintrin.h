/* Stands in for <immintrin.h> so that AVX-512 kernels run on a processor with only AVX2. SIMDe supplies most
 * of the intrinsics; the build gathers the headers in extra/, which supply the rest, into simde_extra.h. */
#pragma GCC system_header
#include_next <immintrin.h>

#ifndef RQ_TESTS_SIMDE_IMMINTRIN_H
#define RQ_TESTS_SIMDE_IMMINTRIN_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <string.h>

/* Lane `i` of the vector variable `v`, as an lvalue of `type`. */
#define LANE(type, v, i) (((type __attribute__((may_alias)) *)&(v))[i])

#include "simde_extra.h"

#endif
