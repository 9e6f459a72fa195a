/* Plans and runs a chain of two element-wise nodes. */
#include "ops/chain.h"

#include <stdalign.h>

#include "ops/elementwise.h"

enum {
  BLOCK = 1024,          /* values that go through both kernels together */
  MIN_COUNT = 8 * BLOCK, /* fewer stay in the cache anyway */
  MAX_LINKS = 7,         /* each takes a block of the stack */
  BETWEEN = -1,          /* as an operand's source: the result of the first kernel */
};

/* One of the two kernels, and which of the chain's operands each of its own is. */
typedef struct {
  const rq_elementwise_plan *plan;
  int sources[RQ_MAX_OPERANDS];
} stage;

static void run_stage(const stage *s, size_t at, size_t count, const void *const *in, const float *between,
                      void *out) {
  const void *operands[RQ_MAX_OPERANDS];
  for (int i = 0; i < s->plan->walk.operand_count; i++)
    operands[i] = s->sources[i] == BETWEEN
                      ? (const void *)between
                      : (const char *)in[s->sources[i]] + at * s->plan->walk.operands[i].size;
  s->plan->apply(s->plan->params, count, operands, out);
}

static void run_stages(const void *params, size_t count, const void *const *in, void *out) {
  const stage *stages = params;
  alignas(RQ_ALIGNMENT) float between[BLOCK];
  for (size_t at = 0; at < count; at += BLOCK) {
    const size_t block = rq_min_size(count - at, BLOCK);
    run_stage(&stages[0], at, block, in, NULL, between);
    run_stage(&stages[1], at, block, in, between, (char *)out + at * stages[1].plan->walk.output_size);
  }
}

/* Kernels on codes are bound by their arithmetic, and gain nothing. */
bool rq_can_chain(const rq_node *first, const rq_node *second) {
  const rq_elementwise_plan *before = rq_plain_plan_of(first), *after = rq_plain_plan_of(second);
  const rq_tensor *between = first->outputs[0];
  if (!before || !after || between->dtype != RQ_FLOAT32 || between->count < MIN_COUNT) return false;
  bool is_operand = false;
  for (int i = 0; i < after->walk.operand_count; i++) is_operand |= after->tensors[i] == between;
  return is_operand && between->count == second->outputs[0]->count &&
         before->links + after->links < MAX_LINKS &&
         before->walk.operand_count + after->walk.operand_count - 1 <= RQ_MAX_OPERANDS;
}

static stage add_stage(rq_node *chain, const rq_elementwise_plan *from, const rq_tensor *between) {
  rq_elementwise_plan *plan = chain->plan;
  stage added = {from};
  for (int i = 0; i < from->walk.operand_count; i++) {
    const int next = plan->walk.operand_count;
    added.sources[i] = from->tensors[i] == between ? BETWEEN : next;
    if (added.sources[i] == BETWEEN) continue;
    plan->tensors[next] = from->tensors[i];
    plan->fixed[next] = from->fixed[i];
    chain->inputs[next] = from->tensors[i] ? &chain->tensors[from->tensors[i]->index] : NULL;
    rq_add_stretch(&plan->walk, &from->walk.operands[i]);
  }
  return added;
}

rq_status rq_plan_chain(rq_node *chain, const rq_node *first, const rq_node *second) {
  const rq_elementwise_plan *before = first->plan, *after = second->plan;
  RQ_TRY(rq_start_elementwise(chain, &second->outputs[0]->shape));
  ((rq_elementwise_plan *)chain->plan)->links = before->links + after->links + 1;
  stage stages[2];
  stages[0] = add_stage(chain, before, first->outputs[0]);
  stages[1] = add_stage(chain, after, first->outputs[0]);
  chain->kernel = "chain";
  return rq_set_span_function(chain, run_stages, stages, sizeof stages);
}
