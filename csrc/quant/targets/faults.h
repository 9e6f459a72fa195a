/* Known bugs in forms that a target otherwise computes well. requant gives the right answer, and warns. */
#ifndef RQ_QUANT_TARGETS_FAULTS_H
#define RQ_QUANT_TARGETS_FAULTS_H

#include "quant/target.h"

typedef enum {
  RQ_FAULT_BROADCAST_SCALES,
  RQ_FAULT_CHANNEL_SCALES,
  RQ_FAULT_COARSE_CODES,
  RQ_FAULT_FINE_OUTPUT,
  RQ_FAULT_FIRST_SCALE,
  RQ_FAULT_HUGE_FLOATS,
  RQ_FAULT_LEAST_WEIGHT,
  RQ_FAULT_NARROW_BIAS,
  RQ_FAULT_NARROW_OUTPUT,
  RQ_FAULT_NO_ACTIVATION,
  RQ_FAULT_SHORT_WINDOW,
  RQ_FAULT_SMALL_QUOTIENTS,
  RQ_FAULT_STEEP_SOFTMAX,
  RQ_FAULT_WIDE_OUTPUT,
  RQ_FAULT_WIDTH_DILATION,
  RQ_FAULT_ZERO_POINT,
  RQ_FAULT_COUNT
} rq_fault;

typedef struct {
  unsigned targets; /* a bit for each that has it */
  const char *effect;
} rq_fault_facts;

extern const rq_fault_facts rq_faults[RQ_FAULT_COUNT];

static inline bool rq_has_fault(rq_target target, rq_fault fault) {
  return rq_faults[fault].targets >> target & 1;
}

#endif
