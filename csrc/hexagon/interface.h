/* The functions of Qualcomm's libhexagon_interface.so. Those that return int give 0 for success. */
#ifndef RQ_HEXAGON_INTERFACE_H
#define RQ_HEXAGON_INTERFACE_H

#include <stdbool.h>

#include "hexagon/nn.h"

#pragma GCC visibility push(default)

void hexagon_nn_global_init(void);
void hexagon_nn_global_teardown(void);
bool hexagon_nn_is_device_supported(void);
int hexagon_nn_hexagon_interface_version(void);
int hexagon_nn_version(int *version);
int hexagon_nn_op_id_to_name(uint32_t op, char *name, int capacity);
int hexagon_nn_config(void);
int hexagon_nn_set_powersave_level(uint32_t level);

int hexagon_nn_init(int32_t *graph);
int hexagon_nn_set_debug_level(int32_t graph, int level);
int hexagon_nn_append_const_node(int32_t graph, uint32_t id, uint32_t batches, uint32_t height,
                                 uint32_t width, uint32_t depth, const uint8_t *data, int bytes);
int hexagon_nn_append_node(int32_t graph, uint32_t id, uint32_t op, int32_t padding,
                           const rq_nn_input *inputs, int input_count, const rq_nn_output *outputs,
                           int output_count);
int hexagon_nn_prepare(int32_t graph);
int hexagon_nn_execute_new(int32_t graph, const rq_nn_tensordef *inputs, int input_count,
                           rq_nn_tensordef *outputs, int output_count);
int hexagon_nn_execute(int32_t graph, uint32_t batches, uint32_t height, uint32_t width, uint32_t depth,
                       const uint8_t *input, int input_bytes, uint32_t *out_batches, uint32_t *out_height,
                       uint32_t *out_width, uint32_t *out_depth, uint8_t *output, int capacity,
                       uint32_t *output_bytes);
int hexagon_nn_teardown(int32_t graph);

int hexagon_nn_getlog(int32_t graph, uint8_t *text, int capacity);
int hexagon_nn_snpprint(int32_t graph, uint8_t *text, int capacity);
int hexagon_nn_reset_perfinfo(int32_t graph, uint32_t event);
int hexagon_nn_get_perfinfo(int32_t graph, rq_nn_perfinfo *entries, int capacity, uint32_t *count);

#pragma GCC visibility pop

#endif
