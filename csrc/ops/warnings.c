/* Collects an interpreter's warnings about its target, without repeats. */
#include "ops/warnings.h"

#include <stdio.h>
#include <string.h>

static rq_status remember(rq_warnings *warnings, const char *text) {
  if (warnings->count == RQ_MAX_WARNINGS) return RQ_OK;
  if (warnings->count == RQ_MAX_WARNINGS - 1) text = "there may be more warnings; the rest are not shown";
  for (size_t i = 0; i < warnings->count; i++)
    if (strcmp(text, warnings->texts[i]) == 0) return RQ_OK;
  const char *copy = rq_region_copy(&warnings->memory, text, strlen(text) + 1, 1);
  if (!copy) return RQ_NO_MEMORY;
  warnings->texts[warnings->count++] = copy;
  return RQ_OK;
}

rq_status rq_warn(const rq_node *node, const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);

  rq_warnings *warnings = node->host->warnings;
  rq_mutex_lock(&warnings->mutex);
  const rq_status status = remember(warnings, text);
  rq_mutex_unlock(&warnings->mutex);
  return status;
}
