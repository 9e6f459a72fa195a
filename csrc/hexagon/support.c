#include "hexagon/support.h"

#include <math.h>
#include <stdio.h>

#include "hexagon/lower/rules.h"
#include "hexagon/lower/weights.h"
#include "ops/expect.h"

/* Whether a tensor must be a constant of the file, and who finds out if it is not. */
typedef enum { MAY_VARY, ELSE_REFUSED, ELSE_BROKEN } constancy;

static const struct {
  rq_dtypes types;
  constancy constant;
  bool quantized;
} ROLES[] = {
    [RQ_ROLE_CODES] = {RQ_I8 | RQ_U8, .quantized = true},
    [RQ_ROLE_BYTES] = {RQ_I8 | RQ_U8},
    [RQ_ROLE_WEIGHTS] = {RQ_I8 | RQ_U8, ELSE_BROKEN, .quantized = true},
    [RQ_ROLE_CONV_BIAS] = {RQ_I32, ELSE_BROKEN, .quantized = true},
    [RQ_ROLE_BIAS] = {RQ_I32, ELSE_REFUSED, .quantized = true},
    [RQ_ROLE_PARAMETER] = {RQ_I32, ELSE_REFUSED},
    [RQ_ROLE_WIDE_PARAMETER] = {RQ_INDICES, ELSE_REFUSED},
    [RQ_ROLE_CONST_INTS] = {RQ_I32, ELSE_BROKEN},
    [RQ_ROLE_INDICES] = {RQ_I32},
    [RQ_ROLE_UNUSED] = {RQ_ANY_VALUES},
};

/* A tensor as one node uses it. */
typedef struct {
  const rq_tensor *tensor;
  rq_role role;
  bool is_output;
  char name[32];
} operand;

typedef rq_status operand_check(const operand *x);

static rq_role role_of_input(const rq_node *node, const rq_rule *rule, size_t input) {
  const rq_role role = input < RQ_COUNT_OF(rule->inputs) ? rule->inputs[input] : RQ_ROLE_CODES;
  /* With per-channel weights, the delegate derives the bias's scales from theirs. */
  return role == RQ_ROLE_CONV_BIAS && rq_is_per_channel(node->inputs[1]) ? RQ_ROLE_CONST_INTS : role;
}

static rq_status check_each(const rq_node *node, const rq_rule *rule, operand_check *check) {
  for (size_t i = 0; i < node->input_count; i++) {
    operand x = {node->inputs[i], role_of_input(node, rule, i)};
    snprintf(x.name, sizeof x.name, "input %zu", i);
    if (x.tensor) RQ_TRY(check(&x));
  }
  for (size_t i = 0; i < node->output_count; i++) {
    operand x = {node->outputs[i], rule->outputs, .is_output = true};
    snprintf(x.name, sizeof x.name, "output %zu", i);
    RQ_TRY(check(&x));
  }
  return RQ_OK;
}

/* To the delegate, what another node computes from constants is not one. */
static bool is_constant(const rq_tensor *tensor) {
  return tensor->origin == RQ_CONSTANT && tensor->spec->data;
}

static rq_status check_type(const operand *x, const char *rule, rq_status verdict) {
  if (rq_dtype_in(x->tensor->dtype, ROLES[x->role].types)) return RQ_OK;
  rq_set_message("%s is %s, %s only ", x->name, rq_dtype_name(x->tensor->dtype), rule);
  rq_add_dtype_names(ROLES[x->role].types);
  return verdict;
}

/* What the delegate checks of each tensor. */

static rq_status check_input(const operand *x) {
  if (x->is_output) return RQ_OK;
  RQ_TRY(check_type(x, "and the DSP takes", RQ_UNSUPPORTED));
  if (ROLES[x->role].constant != ELSE_REFUSED || is_constant(x->tensor)) return RQ_OK;
  return rq_refuse("%s is not a constant", x->name);
}

/* The file's rank stands in for one that is known only when the node runs. */
static rq_status check_rank(const operand *x) {
  const int rank = (int)rq_max(x->tensor->shape.rank, x->tensor->spec->shape.rank);
  return rank <= RQ_NN_RANK ? RQ_OK
                            : rq_refuse("%s has rank %d, and the limit is %d", x->name, rank, RQ_NN_RANK);
}

/* What it relies on without a check. */

static rq_status check_constant(const operand *x) {
  if (ROLES[x->role].constant != ELSE_BROKEN || is_constant(x->tensor)) return RQ_OK;
  return rq_would_break("%s is not a constant, though the delegate needs its values to build the graph",
                        x->name);
}

static rq_status check_contents(const operand *x) {
  if (x->is_output)
    RQ_TRY(check_type(x, "which the delegate does not check: the DSP writes", RQ_DEVICE_FAILED));
  if (x->tensor->count || x->role == RQ_ROLE_UNUSED) return RQ_OK;
  return rq_would_break("%s is empty, which the delegate does not check", x->name);
}

static rq_status check_channels(const operand *x) {
  const rq_quantization *q = &x->tensor->spec->quantization;
  if (x->role == RQ_ROLE_CODES || q->block_size)
    return rq_would_break("%s is quantized per %s, which the delegate does not check", x->name,
                          q->block_size ? "block" : "channel");
  for (size_t i = 0; x->role == RQ_ROLE_WEIGHTS && i < q->count; i++)
    if (x->tensor->dtype != RQ_INT8 || q->zero_points[i])
      return rq_would_break(
          "%s is quantized per channel, and is not the symmetric int8 that the delegate assumes", x->name);
  return RQ_OK;
}

static rq_status check_quantization(const operand *x) {
  const rq_tensor *tensor = x->tensor;
  if (!ROLES[x->role].quantized) return RQ_OK;
  if (!tensor->spec->quantization.count)
    return rq_would_break("%s is not quantized, though the delegate needs its range", x->name);
  if (tensor->spec->quantization.count > 1) return check_channels(x);
  const rq_bounds range = rq_real_range(tensor);
  if (tensor->scale > 0 && range.min <= 0 && range.max >= 0 && isfinite(range.max - range.min)) return RQ_OK;
  return rq_would_break("%s has the scale %g and zero point %d, which make no range", x->name, tensor->scale,
                        tensor->zero_point);
}

static rq_status check_version(const rq_rule *rule, int32_t version) {
  if (!version || (version >= rule->first_version && version <= rule->last_version)) return RQ_OK;
  return rq_refuse("it is version %d of the operator, and the delegate takes %s version %d", version,
                   rule->first_version == rule->last_version ? "only" : "up to", rule->last_version);
}

/* A trial packs the weights of a node that has any. Once past its rule's check, such a node can fail only by
 * scales so far apart that a gain overflows, or by an activation that leaves no range. */
static bool needs_trial(const rq_node *node, const rq_rule *rule) {
  if (rule->inputs[1] != RQ_ROLE_WEIGHTS && rule->inputs[2] != RQ_ROLE_BIAS) return true;
  if (rq_option_int(node, "dilation_h_factor", 1) > 1 || rq_option_int(node, "dilation_w_factor", 1) > 1)
    return true;
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_quantization *q = node->inputs[i] ? &node->inputs[i]->spec->quantization : NULL;
    for (size_t c = 0; q && c < q->count; c++)
      if (!(q->scales[c] > 0x1p-60f && q->scales[c] < 0x1p6f)) return true;
  }
  const rq_tensor *output = node->outputs[0];
  return output->scale < 0x1p-14f || output->zero_point == rq_dtype_max(output->dtype);
}

/* Our executor refuses what Qualcomm's does, and tells when it prepares a graph. */
static rq_status try_on_host(const rq_lowering *lowering, rq_node *node) {
  rq_nn_driver *host = rq_nn_open_host();
  const rq_nn_settings settings = {.cpu = node->host->cpu, .budget = node->memory.budget};
  rq_listing listing = {.memory.budget = settings.budget};
  void *graph = NULL;
  rq_status status = rq_lower(lowering, &node, 1, true, &listing);
  if (status == RQ_OK) status = rq_load_listing(&listing, host, &settings, &(rq_nn_call){0}, &graph);
  host->teardown(graph);
  rq_free_listing(&listing);
  if (status != RQ_DEVICE_FAILED) return status;
  char cause[RQ_MESSAGE_BYTES];
  snprintf(cause, sizeof cause, "%s", rq_error_message());
  return rq_would_fail("%s", cause);
}

/* Such a node stays on the CPU, but an axis that is not a constant is still worth a warning. */
static rq_status judge_late_node(const rq_node *node, const rq_rule *rule, int32_t version) {
  if (!rule->check && check_version(rule, version) == RQ_OK) RQ_TRY(check_each(node, rule, check_constant));
  return rq_refuse("its shapes are known only when it runs");
}

rq_status rq_judge_node(const rq_lowering *lowering, rq_node *node, int32_t version, const char **hazard) {
  *hazard = NULL;
  const rq_rule *rule = rq_find_rule(node);
  if (!rule) return rq_refuse("the delegate does not support %s", node->op->name);
  RQ_TRY(check_each(node, rule, check_input));
  RQ_TRY(check_each(node, rule, check_rank));
  if (node->late) return judge_late_node(node, rule, version);
  /* A later version mostly stands for a feature, which is the better reason. */
  if (rule->check) RQ_TRY(rule->check(node));
  RQ_TRY(check_version(rule, version));

  /* The delegate takes the node. */
  RQ_TRY(check_each(node, rule, check_constant));
  if (rule->failure) RQ_TRY(rule->failure(node));
  RQ_TRY(check_each(node, rule, check_contents));
  RQ_TRY(check_each(node, rule, check_quantization));
  if (rq_is_folded(node)) return RQ_OK;
  if (needs_trial(node, rule)) RQ_TRY(try_on_host(lowering, node));
  if (rule->hazard) *hazard = rule->hazard(node);
  return RQ_OK;
}
