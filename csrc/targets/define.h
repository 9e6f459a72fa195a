/* What a target's file is written with. Such a file has one function, which copies a base by
 * rq_derive_target and then overrides what differs. Its name goes in the list in target.c. */
#ifndef RQ_TARGETS_DEFINE_H
#define RQ_TARGETS_DEFINE_H

#include "targets/target.h"

/* Short names for the sets of types in coverage rows. */
enum {
  F = RQ_F32,
  H = RQ_F16,
  D = RQ_F64,
  C = RQ_C64,
  B = RQ_B8,
  I2 = RQ_I2,
  I4 = RQ_I4,
  I8 = RQ_I8,
  U8 = RQ_U8,
  I16 = RQ_I16,
  U16 = RQ_U16,
  I32 = RQ_I32,
  U32 = RQ_U32,
  I64 = RQ_I64,
  U64 = RQ_U64,
  Q = RQ_CODES,
  N = RQ_INDICES,
  ANY = RQ_ANY_VALUES | RQ_HANDLE,
};

/* A target that comes earlier in the list. */
const rq_target *rq_earlier_target(const char *name);

/* Makes `target` a copy of `base`. The caller goes on to set `runtime` and `checked`. */
void rq_derive_target(rq_target *target, const char *name, const char *base);

/* For a runtime with kernels of its own: drops the base's coverage and diagnostics, and keeps its arithmetic.
 */
void rq_forget_kernels(rq_target *target);

/* Each takes rows up to one of zeros, and replaces those of the same form or id. */
void rq_amend_coverage(rq_target *target, const rq_coverage *rows);
void rq_amend_diagnostics(rq_target *target, const rq_known_diagnostic *rows);

#endif
