#include "hexagon/lower/lower.h"

#include <stdlib.h>

#include "hexagon/lower/rules.h"

/* All but `reads` describe the group at hand, and are 0 between groups. */
typedef struct rq_tensor_use {
  size_t reads, reads_inside;
  bool made_inside;
} rq_tensor_use;

typedef struct {
  const rq_lowering *lowering;
  rq_node *const *nodes;
  size_t count;
} group;

static void count_reads(rq_tensor_use *uses, rq_indices tensors) {
  for (size_t i = 0; i < tensors.count; i++)
    if (tensors.at[i] >= 0) uses[tensors.at[i]].reads++;
}

rq_status rq_start_lowering(rq_frame *frame, rq_lowering *lowering) {
  const rq_subgraph *subgraph = frame->subgraph;
  *lowering = (rq_lowering){
      .frame = frame,
      .uses = rq_region_alloc(&frame->plan_memory, subgraph->tensor_count, sizeof(rq_tensor_use)),
      .wires = rq_region_alloc(&frame->plan_memory, subgraph->tensor_count, sizeof(rq_wire)),
  };
  if (!lowering->uses || !lowering->wires) return RQ_NO_MEMORY;
  for (size_t i = 0; i < subgraph->node_count; i++) count_reads(lowering->uses, subgraph->nodes[i].inputs);
  count_reads(lowering->uses, subgraph->outputs);
  return RQ_OK;
}

static int ascending(const void *a, const void *b) { return *(const int32_t *)a - *(const int32_t *)b; }

static rq_indices sorted(int32_t *indices, size_t count) {
  qsort(indices, count, sizeof *indices, ascending);
  return (rq_indices){count, indices};
}

static rq_indices find_inputs(const group *g, int32_t *found) {
  size_t count = 0;
  for (size_t n = 0; n < g->count; n++) {
    const rq_node *node = g->nodes[n];
    for (size_t i = 0; i < node->input_count; i++) {
      const rq_tensor *input = node->inputs[i];
      if (!input || rq_is_known(input)) continue;
      rq_tensor_use *use = &g->lowering->uses[input->index];
      if (!use->reads_inside++ && !use->made_inside) found[count++] = input->index;
    }
    for (size_t i = 0; i < node->output_count; i++)
      g->lowering->uses[node->outputs[i]->index].made_inside = true;
  }
  return sorted(found, count);
}

/* Follows find_inputs. */
static rq_indices find_outputs(const group *g, bool keep_tensors, int32_t *found) {
  size_t count = 0;
  for (size_t n = 0; n < g->count; n++)
    for (size_t i = 0; i < g->nodes[n]->output_count; i++) {
      const int32_t index = g->nodes[n]->outputs[i]->index;
      const rq_tensor_use *use = &g->lowering->uses[index];
      if (keep_tensors || use->reads > use->reads_inside) found[count++] = index;
    }
  return sorted(found, count);
}

static void find_boundary(rq_emitter *e, const group *g, bool keep_tensors) {
  size_t reads = 0, writes = 0;
  for (size_t n = 0; n < g->count; n++) {
    reads += g->nodes[n]->input_count;
    writes += g->nodes[n]->output_count;
  }
  int32_t *found = rq_emit_memory(e, reads + writes, sizeof *found);
  if (!found) return;
  e->listing->inputs = find_inputs(g, found);
  e->listing->outputs = find_outputs(g, keep_tensors, found + reads);
}

static void emit_inputs(rq_emitter *e, const rq_tensor *tensors) {
  const rq_indices inputs = e->listing->inputs;
  rq_nn_output *declared = rq_emit_memory(e, inputs.count, sizeof *declared);
  for (size_t i = 0; declared && i < inputs.count; i++)
    declared[i] = rq_declare_output(&tensors[inputs.at[i]].shape, rq_dtype_size(tensors[inputs.at[i]].dtype));
  rq_wire wire = rq_emit_node(e, (rq_emitted){RQ_NN_INPUT}, inputs.count, declared);
  for (size_t i = 0; i < inputs.count; i++, wire.output_idx++) {
    const rq_tensor *input = &tensors[inputs.at[i]];
    rq_bind_tensor(e, input, rq_emit_cast(e, RQ_NN_CAST_TO_UINT8, wire, input));
  }
}

static void emit_outputs(rq_emitter *e, const rq_tensor *tensors) {
  const rq_indices outputs = e->listing->outputs;
  rq_wire *wires = rq_emit_memory(e, outputs.count, sizeof *wires);
  for (size_t i = 0; wires && i < outputs.count; i++) {
    const rq_tensor *output = &tensors[outputs.at[i]];
    wires[i] = rq_emit_cast(e, RQ_NN_CAST_TO_INT8, rq_emit_tensor(e, output), output);
  }
  rq_emit_node(e, (rq_emitted){RQ_NN_OUTPUT, {wires, outputs.count}}, 0, NULL);
}

static rq_wire emit_batch_axes(rq_emitter *e, const rq_tensor *tensors, rq_indices border) {
  int32_t *axes = rq_emit_staging(e, rq_max_size(border.count, 1) * sizeof *axes);
  for (size_t i = 0; axes && i < border.count; i++) axes[i] = rq_axis_of_four(&tensors[border.at[i]], 0);
  return rq_emit_ints(e, border.count, axes);
}

/* Follows the delegate's builders/batch_seq_builder.cc. */
static void emit_batching(rq_emitter *e, const rq_lowering *lowering) {
  const int32_t preferred_multiple = 1, options = 0;
  const rq_wire sizes =
      rq_emit_ints(e, 3, (int32_t[]){lowering->max_batch_size, preferred_multiple, options});
  const rq_wire in = emit_batch_axes(e, lowering->frame->tensors, e->listing->inputs);
  const rq_wire out = emit_batch_axes(e, lowering->frame->tensors, e->listing->outputs);
  rq_emit_node(e, (rq_emitted){RQ_NN_BATCH_SEQ_CONFIG, RQ_WIRES(sizes, in, out)}, 0, NULL);
}

static void set_batch_of(rq_tensor *const *tensors, size_t count, int32_t batch) {
  for (size_t i = 0; i < count; i++) {
    if (!tensors[i] || rq_is_known(tensors[i])) continue;
    tensors[i]->shape.dims[0] = batch;
    tensors[i]->count = rq_shape_count(&tensors[i]->shape);
  }
}

static void set_batch(const group *g, int32_t batch) {
  for (size_t n = 0; n < g->count; n++) {
    set_batch_of(g->nodes[n]->inputs, g->nodes[n]->input_count, batch);
    set_batch_of(g->nodes[n]->outputs, g->nodes[n]->output_count, batch);
  }
}

static void emit_graph(rq_emitter *e, const group *g) {
  emit_inputs(e, g->lowering->frame->tensors);
  for (size_t i = 0; i < g->count; i++) {
    const rq_rule *rule = rq_find_rule(g->nodes[i]);
    rule->build(e, g->nodes[i], rule->op);
  }
  emit_outputs(e, g->lowering->frame->tensors);
}

/* The graph is declared for one round, so the tensors have that batch while it is emitted. */
static void emit_batched_graph(rq_emitter *e, const group *g) {
  const int32_t batch = g->nodes[0]->outputs[0]->shape.dims[0];
  emit_batching(e, g->lowering);
  set_batch(g, (int32_t)rq_min(batch, g->lowering->max_batch_size));
  emit_graph(e, g);
  set_batch(g, batch);
}

static void forget(const rq_lowering *lowering, rq_indices tensors) {
  for (size_t i = 0; i < tensors.count; i++) {
    const int32_t index = tensors.at[i];
    if (index < 0) continue;
    lowering->uses[index] = (rq_tensor_use){.reads = lowering->uses[index].reads};
    lowering->wires[index] = (rq_wire){0};
  }
}

rq_status rq_lower(const rq_lowering *lowering, rq_node *const *nodes, size_t count, bool keep_tensors,
                   rq_listing *listing) {
  rq_emitter e = rq_start_emitting(listing, lowering->wires, count);
  const group g = {lowering, nodes, count};
  find_boundary(&e, &g, keep_tensors);
  if (lowering->max_batch_size)
    emit_batched_graph(&e, &g);
  else
    emit_graph(&e, &g);
  for (size_t i = 0; i < count; i++) {
    forget(lowering, nodes[i]->spec->inputs);
    forget(lowering, nodes[i]->spec->outputs);
  }
  return rq_finish_emitting(&e);
}
