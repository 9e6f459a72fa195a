/* The names of the element types, for messages. */
#include "base/dtype.h"

const char *rq_dtype_name(rq_dtype dtype) {
  static const char *const names[RQ_DTYPE_COUNT] = {
      [RQ_FLOAT32] = "float32", [RQ_FLOAT16] = "float16",     [RQ_FLOAT64] = "float64",
      [RQ_INT4] = "int4",       [RQ_INT8] = "int8",           [RQ_UINT8] = "uint8",
      [RQ_INT16] = "int16",     [RQ_UINT16] = "uint16",       [RQ_INT32] = "int32",
      [RQ_UINT32] = "uint32",   [RQ_INT64] = "int64",         [RQ_UINT64] = "uint64",
      [RQ_BOOL] = "bool",       [RQ_COMPLEX64] = "complex64", [RQ_RESOURCE] = "resource",
      [RQ_INT2] = "int2",
  };
  return names[dtype];
}
