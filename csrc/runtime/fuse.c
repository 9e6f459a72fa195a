/* The fusions, and the passes that apply them:
 *
 *   a PAD joins the convolution that reads it, as that convolution's own padding;
 *   a look-up of 8-bit codes takes in the element-wise operator after it, if that reads no other tensor;
 *   element-wise operators on large float tensors become a chain (ops/chain.h);
 *   convolutions of large images run together, in strips (ops/linear/strips.h);
 *   attention runs head by head (ops/linear/attention.h).
 *
 * Each fusion has one pass through the instructions, in order. A fused instruction takes the place of the
 * later of its two and may be fused again, so a chain of any length becomes one table. */
#include "runtime/fuse.h"

#include <math.h>
#include <string.h>

#include "kernels/lookup.h"
#include "ops/chain.h"
#include "ops/elementwise.h"
#include "ops/linear/attention.h"
#include "ops/linear/linear.h"
#include "ops/linear/strips.h"
#include "ops/movement/movement.h"

/* Sets *fused to an instruction that does the work of both, or leaves it NULL. `second` reads what `first`
 * computes. */
typedef rq_status fusion(rq_frame *frame, const rq_node *first, const rq_node *second, rq_node **fused);

/* An instruction like `node`, to be prepared afresh. */
static rq_node *clone_instruction(rq_frame *frame, const rq_node *node, size_t input_count) {
  rq_node *instruction = rq_frame_new_instruction(frame, node->op, node, input_count, 1);
  if (!instruction) return NULL;
  memcpy(instruction->inputs, node->inputs, input_count * sizeof(rq_tensor *));
  instruction->outputs[0] = node->outputs[0];
  instruction->spec = node->spec;
  return instruction;
}

static bool keeps_values(const rq_tensor *input, const rq_tensor *output) {
  if (input->dtype == RQ_FLOAT32) return true;
  return rq_dtype_in(input->dtype, RQ_CODES) && input->spec->quantization.count == 1 &&
         input->scale == output->scale && input->zero_point == output->zero_point;
}

static bool pads_image_with_zeros(const rq_node *node, rq_margins *margins) {
  if (node->op->prepare != rq_pad_prepare || rq_input(node, 2) || rq_pad_changes_codes(node)) return false;
  const rq_tensor *input = node->inputs[0], *paddings = node->inputs[1], *output = node->outputs[0];
  if (!keeps_values(input, output) || input->shape.rank != 4 || !input->count) return false;
  int32_t sides[8];
  for (size_t i = 0; i < RQ_COUNT_OF(sides); i++)
    sides[i] = (int32_t)rq_load_int(paddings->dtype, paddings->data, i);
  *margins = (rq_margins){sides[2], sides[3], sides[4], sides[5]};
  return !(sides[0] | sides[1] | sides[6] | sides[7]);
}

/* Kernels may skip their own padding, where a stored 0 times an infinite weight would give NaN. With finite
 * weights, skipping it can change only the sign of a sum that is 0. */
static bool are_finite_floats(const rq_tensor *weights) {
  if (weights->dtype != RQ_FLOAT32 || !rq_is_known(weights)) return false;
  for (size_t i = 0; i < weights->count; i++)
    if (!isfinite(((const float *)weights->data)[i])) return false;
  return true;
}

static rq_status fuse_padding(rq_frame *frame, const rq_node *pad, const rq_node *conv, rq_node **fused) {
  rq_margins margins;
  if (conv->op->prepare != rq_conv_prepare || conv->inputs[0] != pad->outputs[0] ||
      !pads_image_with_zeros(pad, &margins))
    return RQ_OK;
  const bool is_float = conv->inputs[0]->dtype == RQ_FLOAT32;
  if (is_float && !are_finite_floats(conv->inputs[1])) return RQ_OK;
  *fused = clone_instruction(frame, conv, conv->input_count);
  if (!*fused) return RQ_NO_MEMORY;
  (*fused)->inputs[0] = pad->inputs[0];
  RQ_TRY(rq_conv_prepare_padded(*fused, margins));
  if (is_float && strcmp((*fused)->kernel, conv->kernel) != 0) *fused = NULL; /* it would round differently */
  return RQ_OK;
}

static int32_t entry_at(const void *table, int32_t code) { return ((const uint8_t *)table)[(uint8_t)code]; }

/* `second` may read the table's own input too, as the MUL of x * sigmoid(x) does. */
static rq_status fuse_tables(rq_frame *frame, const rq_node *first, const rq_node *second, rq_node **fused) {
  const rq_tensor *source;
  const uint8_t *table = rq_lookup_table_of(first, &source);
  const rq_elementwise_plan *plan = rq_plain_plan_of(second);
  if (!table || !plan || plan->walk.output_size != 1) return RQ_OK;
  uint8_t codes[RQ_LOOKUP_ENTRIES], results[RQ_LOOKUP_ENTRIES];
  const void *operands[RQ_MAX_OPERANDS];
  for (int i = 0; i < plan->walk.operand_count; i++) {
    const rq_tensor *operand = plan->tensors[i];
    if (operand != source && operand != first->outputs[0]) return RQ_OK;
    if (rq_shape_count(&plan->shapes[i]) != second->outputs[0]->count) return RQ_OK;
    operands[i] = operand == source ? codes : table;
  }
  for (size_t code = 0; code < RQ_LOOKUP_ENTRIES; code++) codes[code] = (uint8_t)code;
  plan->apply(plan->params, RQ_LOOKUP_ENTRIES, operands, results);

  *fused = clone_instruction(frame, second, 1);
  if (!*fused) return RQ_NO_MEMORY;
  (*fused)->inputs[0] = &frame->tensors[source->index];
  RQ_TRY(rq_start_elementwise(*fused, &second->outputs[0]->shape));
  return rq_plan_code_map(*fused, source, entry_at, results, sizeof results);
}

static rq_status fuse_chain(rq_frame *frame, const rq_node *first, const rq_node *second, rq_node **fused) {
  if (!rq_can_chain(first, second)) return RQ_OK;
  *fused = rq_frame_new_instruction(frame, second->op, second, RQ_MAX_OPERANDS, 1);
  if (!*fused) return RQ_NO_MEMORY;
  (*fused)->outputs[0] = second->outputs[0];
  return rq_plan_chain(*fused, first, second);
}

/* An instruction that reads all that the two do, but for what passes between them. A profile shows its time
 * at `second`, unless that is a view. */
static rq_node *merge(rq_frame *frame, const rq_op *op, const rq_node *first, const rq_node *second) {
  const bool is_view = second->op->flags & RQ_OP_VIEW;
  const size_t added = is_view ? 0 : second->input_count;
  rq_node *merged =
      rq_frame_new_instruction(frame, op, is_view ? first : second, first->input_count + added, 1);
  if (!merged) return NULL;
  memcpy(merged->inputs, first->inputs, first->input_count * sizeof(rq_tensor *));
  for (size_t i = 0; i < added; i++)
    if (second->inputs[i] != first->outputs[0]) merged->inputs[first->input_count + i] = second->inputs[i];
  merged->outputs[0] = second->outputs[0];
  return merged;
}

static rq_status fuse_strips(rq_frame *frame, const rq_node *first, const rq_node *second, rq_node **fused) {
  if (!rq_can_run_in_strips(first, second)) return RQ_OK;
  rq_node *strips = merge(frame, &rq_strips_op, first, second);
  if (!strips) return RQ_NO_MEMORY;
  RQ_TRY(rq_plan_strips(strips, first, second));
  if (strips->plan) *fused = strips;
  return RQ_OK;
}

static rq_status fuse_attention(rq_frame *frame, const rq_node *first, const rq_node *second,
                                rq_node **fused) {
  if (!rq_can_run_by_heads(first, second)) return RQ_OK;
  *fused = merge(frame, &rq_attention_op, first, second);
  return *fused ? rq_plan_attention(*fused, first, second) : RQ_NO_MEMORY;
}

/* Each is tried on what those before it have left. */
static fusion *const fusions[] = {fuse_padding, fuse_tables, fuse_chain, fuse_strips, fuse_attention};

typedef struct {
  size_t readers;
  const rq_node *last_reader;
  rq_node **producer; /* its place among the instructions, if it may be merged into another */
} use;

static rq_status fuse_into(rq_frame *frame, const use *uses, fusion *fuse, rq_node **instruction) {
  for (size_t i = 0; i < (*instruction)->input_count; i++) {
    const use *input = (*instruction)->inputs[i] ? &uses[(*instruction)->inputs[i]->index] : NULL;
    if (!input || input->readers != 1 || !input->producer) continue;
    rq_node *fused = NULL;
    RQ_TRY(fuse(frame, *input->producer, *instruction, &fused));
    if (!fused) continue;
    frame->nodes[(*input->producer)->index].kernel = "fused";
    if ((*instruction)->op->flags & RQ_OP_VIEW) frame->nodes[(*instruction)->index].kernel = "view";
    frame->nodes[fused->index].kernel = fused->kernel;
    *input->producer = NULL;
    *instruction = fused;
    break;
  }
  return RQ_OK;
}

/* An element-wise instruction counts once, however many of its operands a tensor is. */
static void count_readers(use *uses, const rq_node *instruction) {
  for (size_t i = 0; i < instruction->input_count; i++) {
    if (!instruction->inputs[i]) continue;
    use *input = &uses[instruction->inputs[i]->index];
    input->readers += input->last_reader != instruction || !rq_plain_plan_of(instruction);
    input->last_reader = instruction;
  }
}

/* Merging delays the first instruction's reads, so they must not be of variables, which an instruction
 * between may change. */
static bool may_be_delayed(const rq_node *instruction) {
  for (size_t i = 0; i < instruction->input_count; i++)
    if (instruction->inputs[i] && instruction->inputs[i]->origin == RQ_VARIABLE) return false;
  return instruction->output_count == 1;
}

static rq_status apply(rq_frame *frame, fusion *fuse, use *uses) {
  rq_node **const end = frame->instructions + frame->instruction_count;
  memset(uses, 0, frame->subgraph->tensor_count * sizeof *uses);
  for (rq_node **instruction = frame->instructions; instruction < end; instruction++)
    count_readers(uses, *instruction);
  for (size_t i = 0; i < frame->subgraph->outputs.count; i++) uses[frame->outputs[i]->index].readers++;
  for (rq_node **instruction = frame->instructions; instruction < end; instruction++) {
    if ((*instruction)->late) continue;
    RQ_TRY(fuse_into(frame, uses, fuse, instruction));
    if (may_be_delayed(*instruction)) uses[(*instruction)->outputs[0]->index].producer = instruction;
  }
  frame->instruction_count = 0;
  for (rq_node **instruction = frame->instructions; instruction < end; instruction++)
    if (*instruction) frame->instructions[frame->instruction_count++] = *instruction;
  return RQ_OK;
}

rq_status rq_fuse_instructions(rq_frame *frame) {
  use *uses = rq_region_alloc(&frame->plan_memory, frame->subgraph->tensor_count, sizeof *uses);
  if (!uses) return RQ_NO_MEMORY;
  for (size_t i = 0; i < RQ_COUNT_OF(fusions); i++) RQ_TRY(apply(frame, fusions[i], uses));
  return RQ_OK;
}
