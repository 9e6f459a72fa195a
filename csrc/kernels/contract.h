/* What kernels assert their contracts with. Operators check all that a model can get wrong before they call a
 * kernel, so an assertion here fails only on an error in our own code. Release builds leave them out. */
#ifndef RQ_KERNELS_CONTRACT_H
#define RQ_KERNELS_CONTRACT_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/numbers.h"

static inline bool rq_is_aligned(const void *pointer) { return (uintptr_t)pointer % RQ_ALIGNMENT == 0; }

#endif
