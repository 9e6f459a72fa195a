/* Reads a node's options, and derives its fused activation range and its window padding from them. */
#include "ops/options.h"

#include <string.h>

#include "quant/rescale.h"

const rq_option *rq_find_option(const rq_node *node, const char *name) {
  for (size_t i = 0; i < node->spec->option_count; i++)
    if (strcmp(name, node->spec->options[i].name) == 0) return &node->spec->options[i];
  return NULL;
}

static double number(const rq_node *node, const char *name, double fallback) {
  const rq_option *option = rq_find_option(node, name);
  if (option && option->kind == RQ_OPTION_INT) return (double)option->integer;
  return option && option->kind == RQ_OPTION_FLOAT ? option->real : fallback;
}

int32_t rq_option_int(const rq_node *node, const char *name, int32_t fallback) {
  return rq_saturate32(number(node, name, fallback));
}

float rq_option_float(const rq_node *node, const char *name, float fallback) {
  return (float)number(node, name, fallback);
}

/* An enumeration's value that has no name arrives as a number, and must not pass for the default. */
const char *rq_option_text(const rq_node *node, const char *name, const char *fallback) {
  const rq_option *option = rq_find_option(node, name);
  return !option ? fallback : option->kind == RQ_OPTION_TEXT ? option->text : "an unknown value";
}

rq_status rq_option_choice(const rq_node *node, const char *name, const char *const *choices, int *chosen) {
  const char *text = rq_option_text(node, name, choices[0]);
  for (*chosen = 0; choices[*chosen]; ++*chosen)
    if (strcmp(text, choices[*chosen]) == 0) return RQ_OK;
  rq_blame(node, NULL, "%s is %s, not one of", name, text);
  for (size_t i = 0; choices[i]; i++) rq_add_message("%s %s", i ? "," : "", choices[i]);
  return RQ_UNSUPPORTED;
}

rq_status rq_fused_bounds(const rq_node *node, rq_bounds *bounds) {
  const char *name = rq_option_text(node, "fused_activation_function", "NONE");
  if (rq_find_activation(name, bounds)) return RQ_OK;
  return rq_unsupported(node, NULL, "the fused activation is %s, not one of NONE, RELU, RELU6, RELU_N1_TO_1",
                        name);
}

rq_status rq_fused_range(const rq_node *node, const rq_tensor *output, rq_code_range *range) {
  rq_bounds bounds;
  RQ_TRY(rq_fused_bounds(node, &bounds));
  *range = rq_activation_range(bounds, output->dtype, output->scale, output->zero_point,
                               &node->target->activation);
  return RQ_OK;
}

rq_status rq_place_window(const rq_node *node, rq_window *window) {
  enum { SAME, VALID };
  int padding;
  RQ_TRY(rq_option_choice(node, "padding", (const char *const[]){"SAME", "VALID", NULL}, &padding));
  if (window->stride < 1)
    return rq_invalid(node, NULL, "a stride is %d; it must be at least 1", window->stride);
  if (window->dilation < 1)
    return rq_invalid(node, NULL, "a dilation is %d; it must be at least 1", window->dilation);
  if (window->kernel < 1)
    return rq_invalid(node, NULL, "a filter size is %d; it must be at least 1", window->kernel);

  const int64_t in = window->in, stride = window->stride;
  const int64_t span = (window->kernel - 1LL) * window->dilation + 1;
  if (in + span + stride > INT32_MAX)
    return rq_invalid(node, NULL, "a filter size of %d with dilation %d and stride %d reaches too far",
                      window->kernel, window->dilation, window->stride);
  const int64_t starts = padding == SAME ? in : in - span + 1;
  if (starts + stride - 1 <= -stride)
    return rq_invalid(node, NULL, "with VALID padding, a filter that spans %d does not fit an input of %d",
                      (int32_t)span, window->in);
  window->out = (int32_t)((starts + stride - 1) / stride);
  window->pad = (int32_t)(rq_max((window->out - 1) * stride + span - in, 0) / 2);
  return RQ_OK;
}
