/* The plain values of the public API: statuses, element types, shapes and quantization. */
#ifndef REQUANT_TYPES_H
#define REQUANT_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After anything but RQ_OK, rq_error_message() gives the cause. */
typedef enum {
  RQ_OK,
  RQ_INVALID_MODEL,
  RQ_UNSUPPORTED,
  RQ_INVALID_ARGUMENT, /* a bad call, or bad data in a good model */
  RQ_NO_MEMORY,
  RQ_CANCELLED,
  RQ_DEVICE_FAILED,
  RQ_DEFERRED, /* internal: a shape depends on data that does not exist yet */
} rq_status;

typedef enum {
  RQ_FLOAT32,
  RQ_FLOAT16,
  RQ_FLOAT64,
  RQ_INT4, /* unpacked: one value in each int8_t */
  RQ_INT8,
  RQ_UINT8,
  RQ_INT16,
  RQ_UINT16,
  RQ_INT32,
  RQ_UINT32,
  RQ_INT64,
  RQ_UINT64,
  RQ_BOOL,      /* one byte; anything but 0 is true */
  RQ_COMPLEX64, /* two floats: the real part, then the imaginary */
  RQ_RESOURCE,  /* an int32_t that names a variable */
  RQ_INT2,      /* unpacked, as RQ_INT4 is; only for weights */
  RQ_DTYPE_COUNT
} rq_dtype;

enum { RQ_MAX_RANK = 8 };

/* Row-major. A tensor holds at most INT32_MAX elements. */
typedef struct {
  int rank;
  int32_t dims[RQ_MAX_RANK];
} rq_shape;

/* real = scales[i] * (code - zero_points[i]). */
typedef struct {
  size_t count;       /* 0: not quantized; 1: per tensor; more: per index along `axis`, or per block */
  int32_t axis;       /* unused when count is 1 */
  int32_t block_size; /* if not 0, each run of this many values along the last axis has its own entry */
  const float *scales;
  const int32_t *zero_points;
} rq_quantization;

/* A view of dense values, aligned for their type. */
typedef struct {
  rq_dtype dtype;
  rq_shape shape;
  const void *data;
} rq_array;

#endif
