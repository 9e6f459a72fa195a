/* Facts about element types, and access to one element whatever its type. */
#ifndef RQ_BASE_DTYPE_H
#define RQ_BASE_DTYPE_H

#include "requant/types.h"

/* A set of dtypes, one bit each. */
typedef uint32_t rq_dtypes;
enum {
  RQ_F32 = 1 << RQ_FLOAT32,
  RQ_F16 = 1 << RQ_FLOAT16,
  RQ_F64 = 1 << RQ_FLOAT64,
  RQ_I4 = 1 << RQ_INT4,
  RQ_I8 = 1 << RQ_INT8,
  RQ_U8 = 1 << RQ_UINT8,
  RQ_I16 = 1 << RQ_INT16,
  RQ_U16 = 1 << RQ_UINT16,
  RQ_I32 = 1 << RQ_INT32,
  RQ_U32 = 1 << RQ_UINT32,
  RQ_I64 = 1 << RQ_INT64,
  RQ_U64 = 1 << RQ_UINT64,
  RQ_B8 = 1 << RQ_BOOL,
  RQ_C64 = 1 << RQ_COMPLEX64,
  RQ_HANDLE = 1 << RQ_RESOURCE,
  RQ_I2 = 1 << RQ_INT2,
  RQ_CODES = RQ_I8 | RQ_U8 | RQ_I16, /* what quantized activations come in */
  RQ_INDICES = RQ_I32 | RQ_I64,
  RQ_ANY_VALUES = RQ_C64 - 1, /* one number to an element */
  RQ_ANY_DATA = RQ_ANY_VALUES | RQ_C64,
};

static inline bool rq_dtype_in(rq_dtype dtype, rq_dtypes set) { return set >> dtype & 1; }

static inline size_t rq_dtype_size(rq_dtype dtype) {
  if (rq_dtype_in(dtype, RQ_I2 | RQ_I4 | RQ_I8 | RQ_U8 | RQ_B8)) return 1;
  if (rq_dtype_in(dtype, RQ_F16 | RQ_I16 | RQ_U16)) return 2;
  return rq_dtype_in(dtype, RQ_F64 | RQ_I64 | RQ_U64 | RQ_C64) ? 8 : 4;
}

/* The least and greatest code of an integer type; those of int32 for wider types. */
static inline int32_t rq_dtype_min(rq_dtype dtype) {
  switch (dtype) {
    case RQ_INT2: return -2;
    case RQ_INT4: return -8;
    case RQ_INT8: return INT8_MIN;
    case RQ_INT16: return INT16_MIN;
    default: return rq_dtype_in(dtype, RQ_U8 | RQ_U16 | RQ_U32 | RQ_U64 | RQ_B8) ? 0 : INT32_MIN;
  }
}

static inline int32_t rq_dtype_max(rq_dtype dtype) {
  switch (dtype) {
    case RQ_BOOL:
    case RQ_INT2: return 1;
    case RQ_INT4: return 7;
    case RQ_INT8: return INT8_MAX;
    case RQ_UINT8: return UINT8_MAX;
    case RQ_INT16: return INT16_MAX;
    case RQ_UINT16: return UINT16_MAX;
    default: return INT32_MAX;
  }
}

/* Element `i` of an integer or bool array. These two let one reference loop serve every integer type. */
static inline int64_t rq_load_int(rq_dtype dtype, const void *data, size_t i) {
  switch (dtype) {
    case RQ_INT2:
    case RQ_INT4:
    case RQ_INT8: return ((const int8_t *)data)[i];
    case RQ_UINT8: return ((const uint8_t *)data)[i];
    case RQ_BOOL: return ((const uint8_t *)data)[i] != 0;
    case RQ_INT16: return ((const int16_t *)data)[i];
    case RQ_UINT16: return ((const uint16_t *)data)[i];
    case RQ_UINT32: return ((const uint32_t *)data)[i];
    case RQ_INT64:
    case RQ_UINT64: return ((const int64_t *)data)[i];
    default: return ((const int32_t *)data)[i];
  }
}

/* Keeps the low bits of `value`. */
static inline void rq_store_int(rq_dtype dtype, void *data, size_t i, int64_t value) {
  switch (rq_dtype_size(dtype)) {
    case 1: ((uint8_t *)data)[i] = (uint8_t)value; break;
    case 2: ((uint16_t *)data)[i] = (uint16_t)value; break;
    case 4: ((uint32_t *)data)[i] = (uint32_t)value; break;
    default: ((int64_t *)data)[i] = value; break;
  }
}

/* NumPy's name, or "int2", "int4" or "resource". */
const char *rq_dtype_name(rq_dtype dtype);

#endif
