/* Our executor behind the interface of Qualcomm's library: a stand-in on which the executor and the vendor
 * driver are tested without a phone. A graph's id is for one thread at a time. */
#include <stdio.h>

#include "base/numbers.h"
#include "base/status.h"
#include "base/thread.h"
#include "hexagon/executor/executor.h"
#include "hexagon/interface.h"
#include "requant/requant.h"

enum { FAILED = -1 };

typedef struct session {
  int32_t id;
  rq_nn_graph *graph;
  char log[RQ_MESSAGE_BYTES];
  struct session *next;
} session;

static rq_mutex lock = RQ_MUTEX_INIT; /* guards the two below */
static session *sessions;
static uint32_t last_id;

static session *look_up(int32_t id, bool remove) {
  rq_mutex_lock(&lock);
  session **link = &sessions;
  while (*link && (*link)->id != id) link = &(*link)->next;
  session *found = *link;
  if (found && remove) *link = found->next;
  rq_mutex_unlock(&lock);
  return found;
}

static session *find(int32_t id) { return look_up(id, false); }

static int logged(session *s, rq_status status) {
  if (status == RQ_OK) return 0;
  snprintf(s->log, sizeof s->log, "%s", rq_error_message());
  return FAILED;
}

static int copy_text(const char *text, void *buffer, int capacity) {
  if (!text || capacity < 1) return FAILED;
  snprintf(buffer, (size_t)capacity, "%s", text);
  return 0;
}

/* There is no transport to start and no clock to set. */
void hexagon_nn_global_init(void) {}
void hexagon_nn_global_teardown(void) {}
int hexagon_nn_config(void) { return 0; }
int hexagon_nn_set_powersave_level(uint32_t level) { return level <= 255 ? 0 : FAILED; }
int hexagon_nn_set_debug_level(int32_t graph, int level) { return find(graph) && level >= 0 ? 0 : FAILED; }
bool hexagon_nn_is_device_supported(void) { return true; }
int hexagon_nn_hexagon_interface_version(void) { return RQ_NN_VERSION; }

int hexagon_nn_version(int *version) {
  *version = RQ_NN_VERSION;
  return 0;
}

int hexagon_nn_op_id_to_name(uint32_t op, char *name, int capacity) {
  return copy_text(rq_nn_op_name(op), name, capacity);
}

int hexagon_nn_init(int32_t *graph) {
  session *s = rq_alloc(NULL, 1, sizeof *s);
  if (!s || rq_nn_create(&(rq_nn_settings){.cpu = rq_cpu_detect()}, &s->graph) != RQ_OK) {
    rq_free(s);
    return FAILED;
  }
  rq_mutex_lock(&lock);
  *graph = s->id = (int32_t)++last_id;
  s->next = sessions;
  sessions = s;
  rq_mutex_unlock(&lock);
  return 0;
}

int hexagon_nn_teardown(int32_t graph) {
  session *s = look_up(graph, true);
  if (!s) return FAILED;
  rq_nn_destroy(s->graph);
  rq_free(s);
  return 0;
}

int hexagon_nn_append_const_node(int32_t graph, uint32_t id, uint32_t batches, uint32_t height,
                                 uint32_t width, uint32_t depth, const uint8_t *data, int bytes) {
  session *s = find(graph);
  if (!s || bytes < 0) return FAILED;
  const rq_nn_const_def constant = {id, {batches, height, width, depth}, data, (size_t)bytes};
  return logged(s, rq_nn_append_const(s->graph, &constant));
}

int hexagon_nn_append_node(int32_t graph, uint32_t id, uint32_t op, int32_t padding,
                           const rq_nn_input *inputs, int input_count, const rq_nn_output *outputs,
                           int output_count) {
  session *s = find(graph);
  if (!s || input_count < 0 || output_count < 0) return FAILED;
  const rq_nn_node_def node = {
      id, op, (uint32_t)padding, inputs, (size_t)input_count, outputs, (size_t)output_count};
  return logged(s, rq_nn_append_node(s->graph, &node));
}

int hexagon_nn_prepare(int32_t graph) {
  session *s = find(graph);
  return s ? logged(s, rq_nn_prepare(s->graph)) : FAILED;
}

int hexagon_nn_execute_new(int32_t graph, const rq_nn_tensordef *inputs, int input_count,
                           rq_nn_tensordef *outputs, int output_count) {
  session *s = find(graph);
  if (!s || input_count < 0 || output_count < 0) return FAILED;
  const rq_nn_arguments arguments = {inputs, (size_t)input_count, outputs, (size_t)output_count};
  return logged(s, rq_nn_execute(s->graph, &arguments, &(rq_nn_call){0}));
}

int hexagon_nn_execute(int32_t graph, uint32_t batches, uint32_t height, uint32_t width, uint32_t depth,
                       const uint8_t *input, int input_bytes, uint32_t *out_batches, uint32_t *out_height,
                       uint32_t *out_width, uint32_t *out_depth, uint8_t *output, int capacity,
                       uint32_t *output_bytes) {
  const rq_nn_tensordef in = {{batches, height, width, depth}, (uint8_t *)input, input_bytes, 0, 0};
  rq_nn_tensordef out = {.data = output, .data_len = capacity};
  if (hexagon_nn_execute_new(graph, &in, 1, &out, 1)) return FAILED;
  *out_batches = out.shape[0];
  *out_height = out.shape[1];
  *out_width = out.shape[2];
  *out_depth = out.shape[3];
  *output_bytes = out.data_valid_len;
  return 0;
}

int hexagon_nn_getlog(int32_t graph, uint8_t *text, int capacity) {
  const session *s = find(graph);
  return s ? copy_text(s->log, text, capacity) : FAILED;
}

int hexagon_nn_snpprint(int32_t graph, uint8_t *text, int capacity) {
  const session *s = find(graph);
  if (!s) return FAILED;
  rq_nn_describe(s->graph);
  return copy_text(rq_error_message(), text, capacity);
}

/* Runs are counted; hardware events, of which there are none, stay at 0. */
int hexagon_nn_reset_perfinfo(int32_t graph, uint32_t event) {
  (void)event;
  const session *s = find(graph);
  if (s) rq_nn_reset_runs(s->graph);
  return s ? 0 : FAILED;
}

int hexagon_nn_get_perfinfo(int32_t graph, rq_nn_perfinfo *entries, int capacity, uint32_t *count) {
  const session *s = find(graph);
  if (!s || capacity < 0) return FAILED;
  *count = (uint32_t)rq_nn_count_runs(s->graph, entries, (size_t)capacity);
  return 0;
}
