/* Runs one int8 FULLY_CONNECTED node as TFLite Micro would, through the C API.
 *
 *   cmake -S csrc -B build/c && cmake --build build/c && cmake --install build/c --prefix PREFIX
 *   cc examples/dense.c -IPREFIX/include -LPREFIX/lib -lrequant -lm -ldl -pthread
 */
#include <requant/requant.h>
#include <stdio.h>

static const int8_t weights[2][3] = {{1, 2, 3}, {-4, 5, -6}};
static const float scales[] = {0.5F, 0.25F, 1};
static const int32_t zero;

static rq_status describe(rq_graph *graph) {
  const rq_tensor_spec tensors[] = {
      {"x", RQ_INT8, {2, {1, 3}}, {.count = 1, .scales = &scales[0], .zero_points = &zero}},
      {"w",
       RQ_INT8,
       {2, {2, 3}},
       {.count = 1, .scales = &scales[1], .zero_points = &zero},
       weights,
       sizeof weights},
      {"y", RQ_INT8, {2, {1, 2}}, {.count = 1, .scales = &scales[2], .zero_points = &zero}},
  };
  const rq_indices x = {1, (const int32_t[]){0}}, y = {1, (const int32_t[]){2}};
  const rq_node_spec node = {.op = "FULLY_CONNECTED", .inputs = {2, (const int32_t[]){0, 1}}, .outputs = y};
  rq_status status = RQ_OK;
  for (size_t i = 0; i < 3 && status == RQ_OK; i++) status = rq_graph_add_tensor(graph, &tensors[i]);
  if (status == RQ_OK) status = rq_graph_add_node(graph, &node);
  return status == RQ_OK ? rq_graph_end_subgraph(graph, x, y) : status;
}

int main(void) {
  const rq_array input = {RQ_INT8, {2, {1, 3}}, (const int8_t[]){8, 16, 24}};
  rq_graph *graph = NULL;
  rq_interpreter *interpreter = NULL;
  rq_array output;
  const bool ok = rq_graph_create(&graph) == RQ_OK && describe(graph) == RQ_OK &&
                  rq_interpreter_create(graph, &(rq_settings){.target = "tflm"}, &interpreter) == RQ_OK &&
                  rq_invoke(interpreter, &(rq_call){.input_count = 1, .inputs = &input}) == RQ_OK &&
                  rq_get_output(interpreter, 0, &output) == RQ_OK;
  if (ok)
    printf("%d %d\n", ((const int8_t *)output.data)[0],
           ((const int8_t *)output.data)[1]); /* 112 / 8, -96 / 8 */
  else
    fprintf(stderr, "%s\n", rq_error_message());
  rq_interpreter_destroy(interpreter);
  rq_graph_destroy(graph);
  return !ok;
}
