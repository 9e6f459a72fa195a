/* The host driver: our executor in this process, on the CPU's kernels. */
#include "base/status.h"
#include "hexagon/drivers/report.h"
#include "hexagon/executor/executor.h"
#include "requant/requant.h"

/* The executor's message is its log. */
static rq_status reported(const char *action, rq_status status) {
  return status == RQ_DEVICE_FAILED ? rq_nn_report("host", action, rq_error_message()) : status;
}

static rq_status init(rq_nn_driver *driver, const rq_nn_settings *settings, void **graph) {
  (void)driver;
  rq_nn_graph *created;
  const rq_status status = rq_nn_create(settings, &created);
  *graph = created;
  return status;
}

static rq_status append_const(void *graph, const rq_nn_const_def *constant) {
  return reported("append a constant", rq_nn_append_const(graph, constant));
}

static rq_status append_node(void *graph, const rq_nn_node_def *node) {
  return reported("append a node", rq_nn_append_node(graph, node));
}

static rq_status prepare(void *graph, const rq_nn_call *call) {
  (void)call;
  return reported("prepare the graph", rq_nn_prepare(graph));
}

static rq_status execute(void *graph, const rq_nn_arguments *arguments, const rq_nn_call *call) {
  return reported("execute the graph", rq_nn_execute(graph, arguments, call));
}

static void teardown(void *graph) { rq_nn_destroy(graph); }
static void close_driver(rq_nn_driver *driver) { (void)driver; }

rq_nn_driver *rq_nn_open_host(void) {
  static rq_nn_driver driver = {"host",  init,    append_const, append_node,
                                prepare, execute, teardown,     close_driver};
  return &driver;
}
