/* The vendor driver: a library with the interface of Qualcomm's, loaded by path.
 *
 * Nothing says that such a library may be entered twice at once, so one lock covers every call. The calls
 * come in the order of HexagonDelegateKernel::Init in the delegate's hexagon_delegate_kernel.cc. */
#include <string.h>

#include "base/os.h"
#include "base/thread.h"
#include "hexagon/driver.h"
#include "hexagon/drivers/report.h"
#include "hexagon/interface.h"

/* The interface, each function under its name without the prefix. */
typedef struct {
  __typeof__(hexagon_nn_global_init) *global_init, *global_teardown;
  __typeof__(hexagon_nn_is_device_supported) *is_device_supported;
  __typeof__(hexagon_nn_hexagon_interface_version) *hexagon_interface_version;
  __typeof__(hexagon_nn_version) *version;
  __typeof__(hexagon_nn_op_id_to_name) *op_id_to_name;
  __typeof__(hexagon_nn_config) *config;
  __typeof__(hexagon_nn_set_powersave_level) *set_powersave_level;
  __typeof__(hexagon_nn_init) *init;
  __typeof__(hexagon_nn_set_debug_level) *set_debug_level;
  __typeof__(hexagon_nn_append_const_node) *append_const_node;
  __typeof__(hexagon_nn_append_node) *append_node;
  __typeof__(hexagon_nn_prepare) *prepare, *teardown;
  __typeof__(hexagon_nn_execute_new) *execute_new;
  __typeof__(hexagon_nn_execute) *execute;
  __typeof__(hexagon_nn_getlog) *getlog, *snpprint;
  __typeof__(hexagon_nn_reset_perfinfo) *reset_perfinfo;
  __typeof__(hexagon_nn_get_perfinfo) *get_perfinfo;
} functions;

static const struct {
  const char *name;
  size_t offset;
} symbols[] = {
    {"hexagon_nn_global_init", offsetof(functions, global_init)},
    {"hexagon_nn_global_teardown", offsetof(functions, global_teardown)},
    {"hexagon_nn_is_device_supported", offsetof(functions, is_device_supported)},
    {"hexagon_nn_hexagon_interface_version", offsetof(functions, hexagon_interface_version)},
    {"hexagon_nn_version", offsetof(functions, version)},
    {"hexagon_nn_op_id_to_name", offsetof(functions, op_id_to_name)},
    {"hexagon_nn_config", offsetof(functions, config)},
    {"hexagon_nn_set_powersave_level", offsetof(functions, set_powersave_level)},
    {"hexagon_nn_init", offsetof(functions, init)},
    {"hexagon_nn_set_debug_level", offsetof(functions, set_debug_level)},
    {"hexagon_nn_append_const_node", offsetof(functions, append_const_node)},
    {"hexagon_nn_append_node", offsetof(functions, append_node)},
    {"hexagon_nn_prepare", offsetof(functions, prepare)},
    {"hexagon_nn_execute_new", offsetof(functions, execute_new)},
    {"hexagon_nn_execute", offsetof(functions, execute)},
    {"hexagon_nn_teardown", offsetof(functions, teardown)},
    {"hexagon_nn_getlog", offsetof(functions, getlog)},
    {"hexagon_nn_snpprint", offsetof(functions, snpprint)},
    {"hexagon_nn_reset_perfinfo", offsetof(functions, reset_perfinfo)},
    {"hexagon_nn_get_perfinfo", offsetof(functions, get_perfinfo)},
};

/* One for each library, however often it is opened, since global_teardown would stop it for all. */
typedef struct vendor {
  rq_nn_driver driver;
  void *library;
  functions nn;
  size_t users;
  struct vendor *next;
} vendor;

typedef struct {
  const functions *nn;
  int32_t id;
} vendor_graph;

static rq_mutex lock = RQ_MUTEX_INIT;
static vendor *vendors;

static void enter(void) { rq_mutex_lock(&lock); }
static void leave(void) { rq_mutex_unlock(&lock); }
static void hold_lock_across_forks(void) { rq_at_fork(enter, leave, leave); }

/* Leaves the lock after a call that returned `code`, with the graph's log if that is a failure. */
static rq_status leave_with(const vendor_graph *graph, const char *action, int code) {
  if (!code) {
    leave();
    return RQ_OK;
  }
  char log[RQ_MESSAGE_BYTES] = "";
  graph->nn->getlog(graph->id, (uint8_t *)log, sizeof log - 1);
  leave();
  return rq_nn_report("vendor", action, log);
}

static void teardown(void *handle) {
  vendor_graph *graph = handle;
  if (!graph) return;
  enter();
  graph->nn->teardown(graph->id);
  leave();
  rq_free(graph);
}

static rq_status init(rq_nn_driver *driver, const rq_nn_settings *settings, void **handle) {
  *handle = NULL;
  vendor_graph *graph = rq_alloc(settings->budget, 1, sizeof *graph);
  if (!graph) return RQ_NO_MEMORY;
  const functions *nn = graph->nn = &((vendor *)driver)->nn;
  enter();
  const bool started = nn->config() == 0 && nn->init(&graph->id) == 0;
  if (!started) {
    leave();
    rq_free(graph);
    return rq_nn_report("vendor", "start a graph", "");
  }
  const rq_status status = leave_with(graph, "set up a graph",
                                      nn->set_debug_level(graph->id, settings->levels.debug) ||
                                          nn->set_powersave_level(settings->levels.powersave));
  if (status == RQ_OK)
    *handle = graph;
  else
    teardown(graph);
  return status;
}

/* A count that does not fit becomes one that no library takes. */
static int as_int(size_t count) { return count <= INT32_MAX ? (int)count : -1; }

static rq_status append_const(void *handle, const rq_nn_const_def *constant) {
  const vendor_graph *graph = handle;
  const uint32_t *shape = constant->shape;
  enter();
  return leave_with(graph, "append a constant",
                    graph->nn->append_const_node(graph->id, constant->id, shape[0], shape[1], shape[2],
                                                 shape[3], constant->data, as_int(constant->bytes)));
}

static rq_status append_node(void *handle, const rq_nn_node_def *node) {
  const vendor_graph *graph = handle;
  enter();
  return leave_with(
      graph, "append a node",
      graph->nn->append_node(graph->id, node->id, node->op, (int32_t)node->padding, node->inputs,
                             as_int(node->input_count), node->outputs, as_int(node->output_count)));
}

static rq_status prepare(void *handle, const rq_nn_call *call) {
  (void)call;
  const vendor_graph *graph = handle;
  enter();
  return leave_with(graph, "prepare the graph", graph->nn->prepare(graph->id));
}

static rq_status execute(void *handle, const rq_nn_arguments *arguments, const rq_nn_call *call) {
  const vendor_graph *graph = handle;
  if (call->cancelled && call->cancelled(call->context)) return rq_fail(RQ_CANCELLED, "cancelled");
  enter();
  return leave_with(graph, "execute the graph",
                    graph->nn->execute_new(graph->id, arguments->inputs, as_int(arguments->input_count),
                                           arguments->outputs, as_int(arguments->output_count)));
}

static void close_driver(rq_nn_driver *driver) {
  vendor *closed = (vendor *)driver;
  void *library = closed->library;
  enter();
  if (!--closed->users) {
    vendor **link = &vendors;
    while (*link != closed) link = &(*link)->next;
    *link = closed->next;
    closed->nn.global_teardown();
    rq_free(closed);
  }
  leave();
  rq_library_close(library);
}

static rq_status find_functions(const char *path, void *library, functions *nn) {
  rq_status status = RQ_OK;
  for (size_t i = 0; i < RQ_COUNT_OF(symbols); i++) {
    void *address = rq_library_symbol(library, symbols[i].name);
    memcpy((char *)nn + symbols[i].offset, &address, sizeof address);
    if (address) continue;
    if (status == RQ_OK) rq_set_message("%s is not a Hexagon NN library: it lacks the symbol", path);
    rq_add_message("%s %s", status == RQ_OK ? "" : ",", symbols[i].name);
    status = RQ_DEVICE_FAILED;
  }
  return status;
}

static rq_status check_library(const char *path, const functions *nn) {
  if (!nn->is_device_supported()) return rq_fail(RQ_DEVICE_FAILED, "%s does not support this device", path);
  int version = 0;
  if (nn->version(&version))
    return rq_fail(RQ_DEVICE_FAILED, "%s cannot get the DSP's version; check ADSP_LIBRARY_PATH", path);
  const int interface_version = nn->hexagon_interface_version();
  if (version != RQ_NN_VERSION || interface_version != RQ_NN_VERSION)
    return rq_fail(RQ_DEVICE_FAILED, "%s has interface version %d and DSP version %d, but both must be %d",
                   path, interface_version, version, RQ_NN_VERSION);
  for (uint32_t op = 0; op < RQ_NN_OP_LIMIT; op++) {
    const char *expected = rq_nn_op_name(op);
    char name[128] = "";
    if (expected && (nn->op_id_to_name(op, name, sizeof name - 1) || strcmp(name, expected) != 0))
      return rq_fail(RQ_DEVICE_FAILED, "in %s, operator id %u is \"%s\" and not %s", path, op, name,
                     expected);
  }
  return RQ_OK;
}

/* Called with the lock held. */
static rq_status find_or_start(const char *path, void *library, vendor **found) {
  for (*found = vendors; *found; *found = (*found)->next)
    if ((*found)->library == library) return RQ_OK;
  vendor opened = {
      .driver = {"vendor", init, append_const, append_node, prepare, execute, teardown, close_driver},
      .library = library,
      .next = vendors};
  RQ_TRY(find_functions(path, library, &opened.nn));
  opened.nn.global_init();
  const rq_status status = check_library(path, &opened.nn);
  if (status == RQ_OK) *found = rq_alloc(NULL, 1, sizeof opened);
  if (!*found) {
    opened.nn.global_teardown();
    return status == RQ_OK ? RQ_NO_MEMORY : status;
  }
  **found = opened;
  vendors = *found;
  return RQ_OK;
}

rq_status rq_nn_open_vendor(const char *path, rq_nn_driver **driver) {
  static rq_once once = RQ_ONCE_INIT;
  rq_call_once(&once, hold_lock_across_forks);
  *driver = NULL;
  if (!*path) return rq_fail(RQ_INVALID_ARGUMENT, "the path of the Hexagon NN library is empty");
  rq_set_message("cannot load the Hexagon NN library: ");
  void *library = rq_library_open(path);
  if (!library) return RQ_DEVICE_FAILED;
  vendor *found;
  enter();
  const rq_status status = find_or_start(path, library, &found);
  if (status == RQ_OK) {
    found->users++;
    *driver = &found->driver;
  }
  leave();
  if (status != RQ_OK) rq_library_close(library);
  return status;
}
