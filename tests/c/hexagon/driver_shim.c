/* Lets the Python tests reach a driver through ctypes. The functions are shaped like Qualcomm's, but take a
 * session where those take a graph's id. The host driver gets the DSP's scalar kernels and its convolution
 * engine. */
#include <stdio.h>
#include <stdlib.h>

#include "base/status.h"
#include "hexagon/executor/executor.h"
#include "kernels/hvx/conv.h"
#include "requant/requant.h"

typedef struct {
  rq_nn_driver *driver;
  void *graph;
  rq_budget budget;
  rq_nn_call call;
} session;

rq_hvx_kernels rq_nn_choose_kernels(rq_cpu cpu) {
  (void)cpu;
  return rq_hvx_scalar_kernels;
}

void rq_plan_conv(const rq_conv *conv, rq_cpu cpu, size_t threads, rq_conv_plan *plan) {
  (void)cpu, (void)threads;
  rq_hvx_plan_conv(conv, &rq_hvx_scalar_kernels, plan);
}

int shim_start(rq_nn_driver *driver, rq_cpu cpu, size_t threads, size_t memory_limit,
               bool (*cancelled)(void *), session **started) {
  session *s = *started = malloc(sizeof *s);
  if (!s) abort();
  *s = (session){.driver = driver, .budget = {.limit = memory_limit}, .call = {.cancelled = cancelled}};
  if (threads > 1) RQ_TRY(rq_pool_create(threads, &s->call.pool));
  return driver->init(driver, &(rq_nn_settings){cpu, threads, &s->budget}, &s->graph);
}

void shim_end(session *s) {
  s->driver->teardown(s->graph);
  rq_pool_destroy(s->call.pool);
  free(s);
}

void shim_close(rq_nn_driver *driver) { driver->close(driver); }
size_t shim_memory_used(const session *s) { return s->budget.used; }

int hexagon_nn_append_const_node(session *s, uint32_t id, uint32_t batches, uint32_t height, uint32_t width,
                                 uint32_t depth, const void *data, int bytes) {
  return s->driver->append_const(s->graph,
                                 &(rq_nn_const_def){id, {batches, height, width, depth}, data, bytes});
}

int hexagon_nn_append_node(session *s, uint32_t id, uint32_t op, uint32_t padding, const rq_nn_input *inputs,
                           int input_count, const rq_nn_output *outputs, int output_count) {
  const rq_nn_node_def node = {id, op, padding, inputs, input_count, outputs, output_count};
  return s->driver->append_node(s->graph, &node);
}

int hexagon_nn_prepare(session *s) { return s->driver->prepare(s->graph, &s->call); }

int hexagon_nn_execute_new(session *s, const rq_nn_tensordef *inputs, int input_count,
                           rq_nn_tensordef *outputs, int output_count) {
  return s->driver->execute(s->graph, &(rq_nn_arguments){inputs, input_count, outputs, output_count},
                            &s->call);
}

int hexagon_nn_getlog(session *s, char *text, int capacity) {
  (void)s;
  return snprintf(text, capacity, "%s", rq_error_message()) < 0;
}
