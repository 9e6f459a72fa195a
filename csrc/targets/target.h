/* A target: one version of one runtime, described by how it rounds, which operators it has and what it gets
 * wrong. Operators read these fields, and never ask which target they belong to. Each target is defined in a
 * file of this folder (see define.h), is built on first use, and never changes. */
#ifndef RQ_TARGETS_TARGET_H
#define RQ_TARGETS_TARGET_H

#include "targets/rules/binary.h"
#include "targets/rules/image.h"
#include "targets/rules/linear.h"
#include "targets/rules/reduce.h"
#include "targets/rules/sequence.h"
#include "targets/rules/unary.h"

/* A second tensor whose type matters: an input by its position, which holds the weights, or the result. */
enum { RQ_NO_PARTNER = 0, RQ_RESULT = -1 };

typedef enum { RQ_ANY_SCALES, RQ_ONE_SCALE, RQ_SEVERAL_SCALES } rq_scales;

/* The types in which a target has one form of an operator. A type that a runtime accepts but always turns
 * into garbage counts as missing. The rows of one operator have the same `partner`, and no two of them
 * describe the same node. */
typedef struct {
  const char *op;
  rq_dtypes types; /* of the operator's typed input */
  int partner;
  rq_dtypes partner_types;
  rq_scales scales; /* of the partner */
} rq_coverage;

/* How it is known that a runtime has a bug or a refusal: from its source alone, or by running it. */
typedef enum { RQ_ABSENT, RQ_READ, RQ_RUN } rq_evidence;

typedef struct {
  const char *id; /* of a row of ops/diagnostics/table.h */
  rq_evidence evidence;
} rq_known_diagnostic;

enum { RQ_MAX_FORMS = 256, RQ_MAX_DIAGNOSTICS = 128 };

typedef struct rq_target {
  const char *name;
  const char *runtime;              /* the pinned version that defines it */
  const char *checked;              /* what it has been held against */
  const char *format;               /* of the files that it reads: "tflite" or "circle" */
  const struct rq_target *base;     /* of which it began as a copy; NULL for the first */
  const struct rq_target *fallback; /* computes the forms that it lacks */
  /* If not NULL, the XNNPACK delegate takes the nodes that it can. The rest have the clamps and the
   * element-wise arithmetic of this other target. */
  const struct rq_target *undelegated;

  /* Of every 32-bit rescale that has no rule of its own below. The fixed-point kernels of SOFTMAX,
   * LOG_SOFTMAX, LOGISTIC, HARD_SWISH, TANH, RSQRT, DIV, the comparisons and the LSTM cell round twice
   * regardless. */
  rq_rounding rounding;
  /* Its compiler contracts a * b + c. That moves codes in uint8 RESIZE_BILINEAR, in float32 means and sums,
   * in the tables of int16 functions and in the order of a detector's scores. */
  bool fuses_multiply_adds;
  rq_activation_rules activation;
  rq_linear_rules linear;
  rq_binary_rules binary;
  rq_unary_rules unary;
  rq_reduce_rules reduce;
  rq_image_rules image;
  rq_sequence_rules sequence;

  /* Each is ended by a row of zeros. Every target has the same forms, in the same order. */
  rq_coverage coverage[RQ_MAX_FORMS];
  rq_known_diagnostic diagnostics[RQ_MAX_DIAGNOSTICS];
} rq_target;

size_t rq_target_count(void);

/* The first is the default. */
const rq_target *rq_target_at(size_t position);

rq_status rq_find_target(const char *name, const rq_target **target);

/* Whose rules hold for a node that no delegate takes. */
static inline const rq_target *rq_undelegated(const rq_target *target) {
  return target->undelegated ? target->undelegated : target;
}

rq_evidence rq_evidence_of(const rq_target *target, const char *id);

#endif
