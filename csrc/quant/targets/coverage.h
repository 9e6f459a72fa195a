/* Which operators each target has, and in which types. A form that a runtime accepts but turns into garbage
 * counts as missing. */
#ifndef RQ_QUANT_TARGETS_COVERAGE_H
#define RQ_QUANT_TARGETS_COVERAGE_H

#include "base/dtype.h"
#include "quant/target.h"

/* A second tensor whose type matters: an input by its position, which holds the weights, or the result. */
enum { RQ_NO_PARTNER = 0, RQ_RESULT = -1 };

typedef enum { RQ_ANY_SCALES, RQ_ONE_SCALE, RQ_SEVERAL_SCALES } rq_scales;

/* The rows of one operator are adjacent and have the same `partner`, and no two describe the same node. */
typedef struct {
  const char *op;
  rq_dtypes types[RQ_TARGET_COUNT]; /* of the operator's typed input */
  int partner;
  rq_dtypes partner_types;
  rq_scales scales; /* of the partner */
} rq_coverage;

/* Ended by a row without an operator. */
extern const rq_coverage rq_coverage_table[];

#endif
