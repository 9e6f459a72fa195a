/* Reading a node's named options. One that is absent has the value `fallback`. */
#ifndef RQ_OPS_OPTIONS_H
#define RQ_OPS_OPTIONS_H

#include "kernels/window.h"
#include "ops/op.h"
#include "quant/activation.h"

/* NULL if absent. */
const rq_option *rq_find_option(const rq_node *node, const char *name);

/* Saturates to 32 bits. */
int32_t rq_option_int(const rq_node *node, const char *name, int32_t fallback);
float rq_option_float(const rq_node *node, const char *name, float fallback);
const char *rq_option_text(const rq_node *node, const char *name, const char *fallback);

static inline bool rq_option_flag(const rq_node *node, const char *name) {
  return rq_option_int(node, name, 0);
}

/* The position of the option's text among the NULL-terminated `choices`; 0 if absent. */
rq_status rq_option_choice(const rq_node *node, const char *name, const char *const *choices, int *chosen);

/* The clamp that "fused_activation_function" names. */
rq_status rq_fused_bounds(const rq_node *node, rq_bounds *bounds);

/* The same in the codes of `output`, which has passed rq_expect_quantized. */
rq_status rq_fused_range(const rq_node *node, const rq_tensor *output, rq_code_range *range);

/* Checks window->in, kernel, stride and dilation, then sets `out` and `pad` by the option "padding". */
rq_status rq_place_window(const rq_node *node, rq_window *window);

#endif
