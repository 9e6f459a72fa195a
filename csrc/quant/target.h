/* The runtimes whose arithmetic requant reproduces. A target is only a row number: each operator family has a
 * table in targets/ with one row per target, and hands the kernels plain integers and a rounding mode. */
#ifndef RQ_QUANT_TARGET_H
#define RQ_QUANT_TARGET_H

#include "requant/types.h"

typedef enum {
  RQ_TARGET_LITERT,
  RQ_TARGET_TFLITE,
  RQ_TARGET_TFLM,
  RQ_TARGET_XNNPACK,
  RQ_TARGET_LUCI,
  RQ_TARGET_ONERT_MICRO,
  RQ_TARGET_COUNT
} rq_target;

const char *rq_target_name(rq_target target);
rq_status rq_find_target(const char *name, rq_target *target);

#endif
