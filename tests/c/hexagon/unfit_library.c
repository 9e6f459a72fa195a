/* A library with Qualcomm's interface that runs nothing, and has the defect that a -D option names. */
#include <stdio.h>
#include <stdlib.h>

#include "hexagon/nn.h"

#ifndef VERSION
#define VERSION RQ_NN_VERSION
#endif
#ifndef SUPPORTED
#define SUPPORTED 1
#endif
#ifndef FIRST_MOVED_OP
#define FIRST_MOVED_OP RQ_NN_OP_LIMIT
#endif

int starts, stops, powersave_level = -1, debug_level = -1; /* read by the tests, as is the next */
char search_path[1024];

void hexagon_nn_global_init(void) {
  const char *path = getenv("ADSP_LIBRARY_PATH");
  snprintf(search_path, sizeof search_path, "%s", path ? path : "");
  starts++;
}

void hexagon_nn_global_teardown(void) { stops++; }
int hexagon_nn_is_device_supported(void) { return SUPPORTED; }
int hexagon_nn_hexagon_interface_version(void) { return RQ_NN_VERSION; }

int hexagon_nn_version(int *version) {
  *version = VERSION;
  return 0;
}

int hexagon_nn_op_id_to_name(uint32_t op, char *name, int capacity) {
  return snprintf(name, capacity, "%s", op < FIRST_MOVED_OP ? rq_nn_op_name(op) : "Newcomer_8") < 0;
}

int hexagon_nn_getlog(int32_t graph, char *text, int capacity) {
  return snprintf(text, capacity, "graph %d ran out of VTCM", graph) < 0;
}

int hexagon_nn_init(int32_t *graph) {
  *graph = 7;
  return 0;
}

int hexagon_nn_set_powersave_level(uint32_t level) {
  powersave_level = (int)level;
  return 0;
}

int hexagon_nn_set_debug_level(int32_t graph, int level) {
  (void)graph;
  debug_level = level;
  return 0;
}

/* The rest ignore their arguments. */
int hexagon_nn_config(void) { return 0; }
int hexagon_nn_append_const_node(void) { return 0; }
int hexagon_nn_append_node(void) { return 0; }
int hexagon_nn_teardown(void) { return 0; }
int hexagon_nn_prepare(void) { return -1; }
int hexagon_nn_execute_new(void) { return -1; }
int hexagon_nn_execute(void) { return -1; }
int hexagon_nn_reset_perfinfo(void) { return -1; }
#ifndef INCOMPLETE
int hexagon_nn_snpprint(void) { return -1; }
int hexagon_nn_get_perfinfo(void) { return -1; }
#endif
