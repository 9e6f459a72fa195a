#include "quant/targets/faults.h"

enum {
  REFERENCE = 1 << RQ_TARGET_LITERT | 1 << RQ_TARGET_TFLITE,
  XNNPACK = 1 << RQ_TARGET_XNNPACK,
  TFLM = 1 << RQ_TARGET_TFLM,
  LUCI = 1 << RQ_TARGET_LUCI,
  ONERT_MICRO = 1 << RQ_TARGET_ONERT_MICRO,
  ALL = (1 << RQ_TARGET_COUNT) - 1,
};

/* clang-format off */
const rq_fault_facts rq_faults[RQ_FAULT_COUNT] = {
  [RQ_FAULT_BROADCAST_SCALES] = {REFERENCE,   "mixes up the scales of rows when it broadcasts quantized weights over several axes"},
  [RQ_FAULT_CHANNEL_SCALES]   = {LUCI | ONERT_MICRO, "gives every channel the first scale of the weights"},
  [RQ_FAULT_COARSE_CODES]     = {ALL,         "aborts or gives garbage at a scale of 1 or more"},
  [RQ_FAULT_FINE_OUTPUT]      = {ALL,         "can abort when the output's scale is this much finer than the inputs'"},
  [RQ_FAULT_FIRST_SCALE]      = {TFLM,        "dequantizes everything by the first of several scales"},
  [RQ_FAULT_HUGE_FLOATS]      = {REFERENCE | TFLM, "overflows on NaN, and on values 2^31 steps or more from zero"},
  [RQ_FAULT_LEAST_WEIGHT]     = {REFERENCE,   "misreads a weight of -128 beside float activations, on x86-64"},
  [RQ_FAULT_NARROW_BIAS]      = {TFLM,        "reads an int32 bias as int64 beside int16 activations"},
  [RQ_FAULT_NARROW_OUTPUT]    = {TFLM | LUCI, "gives garbage from int16 to 8 bits"},
  [RQ_FAULT_NO_ACTIVATION]    = {TFLM,        "ignores the fused activation on int32"},
  [RQ_FAULT_SHORT_WINDOW]     = {REFERENCE,   "leaves out the last channel of each window"},
  [RQ_FAULT_SMALL_QUOTIENTS]  = {ALL,         "can give garbage where a quotient is under half an output step"},
  [RQ_FAULT_STEEP_SOFTMAX]    = {ALL,         "overflows on int16 when the scale times beta is 5 or more"},
  [RQ_FAULT_WIDE_OUTPUT]      = {REFERENCE | XNNPACK, "gives garbage from int8 to int16"},
  [RQ_FAULT_WIDTH_DILATION]   = {ONERT_MICRO, "dilates the width by the factor of the height"},
  [RQ_FAULT_ZERO_POINT]       = {TFLM,        "mishandles a zero point other than 0"},
};
/* clang-format on */
