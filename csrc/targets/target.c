/* The list of targets. */
#include "targets/target.h"

#include <assert.h>
#include <string.h>

#include "base/status.h"
#include "base/thread.h"
#include "targets/define.h"

/* A target comes after those that it refers to. */
/* clang-format off */
#define EACH_TARGET(X)         \
  X(rq_define_litert)          \
  X(rq_define_tflite)          \
  X(rq_define_tflm)            \
  X(rq_define_builtin)         \
  X(rq_define_xnnpack)         \
  X(rq_define_luci)            \
  X(rq_define_onert_micro)     \
  X(rq_define_builtin_arm64)   \
  X(rq_define_xnnpack_arm64)   \
  X(rq_define_xnnpack_a53)     \
  X(rq_define_tflm_20261012)   \
  X(rq_define_cmsis_nn)        \
  X(rq_define_cmsis_nn_single) \
  X(rq_define_esp_nn)          \
  /* end of the list */
/* clang-format on */

#define DECLARATION(define) void define(rq_target *target);
#define ELEMENT(define) define,
EACH_TARGET(DECLARATION)
static void (*const definitions[])(rq_target *target) = {EACH_TARGET(ELEMENT)};

static rq_target targets[RQ_COUNT_OF(definitions)];

static void define_all(void) {
  for (size_t i = 0; i < RQ_COUNT_OF(targets); i++) {
    definitions[i](&targets[i]);
    assert(targets[i].runtime && targets[i].checked);
  }
}

const rq_target *rq_earlier_target(const char *name) {
  const rq_target *target = targets;
  for (; strcmp(target->name, name) != 0; target++) assert(target[1].name);
  return target;
}

size_t rq_target_count(void) { return RQ_COUNT_OF(targets); }

const rq_target *rq_target_at(size_t position) {
  static rq_once once = RQ_ONCE_INIT;
  rq_call_once(&once, define_all);
  assert(position < RQ_COUNT_OF(targets));
  return &targets[position];
}

rq_status rq_find_target(const char *name, const rq_target **target) {
  for (size_t i = 0; i < rq_target_count(); i++) {
    *target = rq_target_at(i);
    if (strcmp(name, (*target)->name) == 0) return RQ_OK;
  }
  rq_set_message("unknown target \"%s\"; the targets are", name);
  for (size_t i = 0; i < rq_target_count(); i++) rq_add_message("%s %s", i ? "," : "", targets[i].name);
  return RQ_INVALID_ARGUMENT;
}

rq_evidence rq_evidence_of(const rq_target *target, const char *id) {
  const rq_known_diagnostic *known = target->diagnostics;
  while (known->id && strcmp(known->id, id) != 0) known++;
  return known->evidence;
}
