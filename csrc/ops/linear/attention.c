/* Plans and runs attention head by head. A head is one product of the first BATCH_MATMUL, and the same share
 * of every tensor after it. A thread's scratch has two buffers, which the stages write in turn. */
#include "ops/linear/attention.h"

#include "ops/elementwise.h"
#include "ops/linear/linear.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"

enum {
  MAX_STAGES = 8,
  MIN_SCORE_BYTES = 256 << 10, /* fewer stay in the cache anyway */
  GRAIN_BYTES = 16 << 10,
  HEADS_TO_BALANCE = 4, /* for each thread, so that one more or less matters little */
};

typedef struct {
  const rq_node *node;
  const rq_tensor *operand; /* that which comes from the stage before, perhaps through views */
} stage;

typedef struct {
  stage stages[MAX_STAGES];
  size_t stage_count, heads;
  size_t buffer_bytes, stage_scratch_bytes;
} attention_plan;

static size_t thread_bytes(const attention_plan *plan) {
  return rq_size_sum(2 * plan->buffer_bytes, plan->stage_scratch_bytes);
}

static void run_stage(const stage *s, size_t head, size_t heads, const void *in, void *out, void *scratch) {
  const size_t count = s->node->outputs[0]->count / heads;
  if (s->node->op->run == rq_batch_matmul_run)
    rq_run_one_product(s->node, head, in, out, scratch);
  else if (s->node->op->run == rq_softmax_run)
    rq_run_softmax_part(s->node, count, in, out, scratch);
  else
    rq_run_elementwise_part(s->node, head * count, (head + 1) * count, s->operand, in, out);
}

static void run_heads(const void *context, size_t begin, size_t end, size_t thread) {
  const rq_node *node = context;
  const attention_plan *plan = node->plan;
  char *buffers = (char *)rq_scratch(node) + thread * thread_bytes(plan);
  for (size_t head = begin; head < end; head++) {
    const void *in = NULL;
    for (size_t k = 0; k < plan->stage_count; k++) {
      char *out = k + 1 < plan->stage_count
                      ? buffers + k % 2 * plan->buffer_bytes
                      : (char *)node->outputs[0]->data + head * (rq_bytes(node->outputs[0]) / plan->heads);
      run_stage(&plan->stages[k], head, plan->heads, in, out, buffers + 2 * plan->buffer_bytes);
      in = out;
    }
  }
}

static rq_status run(const rq_node *node) {
  const attention_plan *plan = node->plan;
  const size_t head_bytes = rq_bytes(plan->stages->node->outputs[0]) / plan->heads;
  rq_parallel_for(node->host->pool, plan->heads, rq_divide_up(GRAIN_BYTES, head_bytes), run_heads, node);
  return RQ_OK;
}

const rq_op rq_attention_op = {.name = "attention", .run = run};

static bool start(attention_plan *plan, const rq_node *product) {
  const size_t threads = rq_pool_threads(product->host->pool), heads = rq_serial_products(product);
  if (heads < 2 || (heads % threads && heads < HEADS_TO_BALANCE * threads)) return false;
  *plan = (attention_plan){{{product}}, 1, heads, .stage_scratch_bytes = rq_product_scratch_bytes(product)};
  return true;
}

/* The scratch that `node` needs for one head of `operand`, or SIZE_MAX if it cannot take one alone. */
static size_t scratch_of_stage(const rq_node *node, const rq_tensor *operand, size_t heads) {
  if (rq_plain_plan_of(node)) return node->outputs[0]->count == operand->count ? 0 : SIZE_MAX;
  if (node->op->run == rq_softmax_run && rq_can_run_softmax_part(node, operand->count / heads))
    return rq_row_scratch_bytes(node);
  if (rq_serial_products(node) == heads && node->inputs[0] == operand && !rq_repeats_left_side(node))
    return rq_product_scratch_bytes(node);
  return SIZE_MAX;
}

static bool outline(const rq_node *first, const rq_node *second, attention_plan *plan) {
  const rq_tensor *between = first->outputs[0];
  if (rq_bytes(between) < MIN_SCORE_BYTES) return false;
  if (first->op == &rq_attention_op)
    *plan = *(const attention_plan *)first->plan;
  else if (!start(plan, first))
    return false;
  if (second->op->flags & RQ_OP_VIEW) return second->inputs[0] == between;
  const size_t scratch = scratch_of_stage(second, between, plan->heads);
  if (scratch == SIZE_MAX || plan->stage_count == MAX_STAGES || between->count % plan->heads) return false;
  plan->stages[plan->stage_count++] = (stage){second, between};
  plan->buffer_bytes = rq_max_size(plan->buffer_bytes, rq_size_aligned(rq_bytes(between) / plan->heads));
  plan->stage_scratch_bytes = rq_max_size(plan->stage_scratch_bytes, scratch);
  return true;
}

bool rq_can_run_by_heads(const rq_node *first, const rq_node *second) {
  attention_plan plan;
  return outline(first, second, &plan);
}

rq_status rq_plan_attention(rq_node *attention, const rq_node *first, const rq_node *second) {
  attention_plan plan = {0};
  outline(first, second, &plan);
  rq_need_scratch(attention, rq_size_product(thread_bytes(&plan), rq_pool_threads(attention->host->pool)));
  attention->kernel = plan.stage_count > 1 ? "heads" : first->kernel;
  return rq_store_plan(attention, &plan, sizeof plan);
}
