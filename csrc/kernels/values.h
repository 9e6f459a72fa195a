/* Access to activations, which are float32 or codes that a float holds exactly. With a constant `dtype` these
 * compile to plain loads and stores. */
#ifndef RQ_KERNELS_VALUES_H
#define RQ_KERNELS_VALUES_H

#include "base/dtype.h"

static inline const void *rq_value_at(rq_dtype dtype, const void *data, size_t i) {
  return (const char *)data + i * rq_dtype_size(dtype);
}

static inline void *rq_place_at(rq_dtype dtype, void *data, size_t i) {
  return (char *)data + i * rq_dtype_size(dtype);
}

static inline float rq_load_value(rq_dtype dtype, const void *data, size_t i) {
  return dtype == RQ_FLOAT32 ? ((const float *)data)[i] : (float)(int32_t)rq_load_int(dtype, data, i);
}

/* For a code, `value` must be in the type's range once its fraction is dropped. */
static inline void rq_store_value(rq_dtype dtype, void *data, size_t i, float value) {
  if (dtype == RQ_FLOAT32)
    ((float *)data)[i] = value;
  else
    rq_store_int(dtype, data, i, (int32_t)value);
}

#endif
