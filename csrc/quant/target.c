#include "quant/target.h"

#include <string.h>

#include "base/status.h"

static const char *const names[RQ_TARGET_COUNT] = {
    [RQ_TARGET_LITERT] = "litert",   [RQ_TARGET_TFLITE] = "tflite", [RQ_TARGET_TFLM] = "tflm",
    [RQ_TARGET_XNNPACK] = "xnnpack", [RQ_TARGET_LUCI] = "luci",     [RQ_TARGET_ONERT_MICRO] = "onert-micro",
};

const char *rq_target_name(rq_target target) { return names[target]; }

rq_status rq_find_target(const char *name, rq_target *target) {
  for (*target = 0; *target < RQ_TARGET_COUNT; ++*target)
    if (strcmp(name, names[*target]) == 0) return RQ_OK;
  rq_set_message("unknown target \"%s\"; the targets are", name);
  for (size_t i = 0; i < RQ_TARGET_COUNT; i++) rq_add_message("%s %s", i ? "," : "", names[i]);
  return RQ_INVALID_ARGUMENT;
}
