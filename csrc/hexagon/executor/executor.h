/* Our executor of Hexagon NN graphs, with the arithmetic of Qualcomm's HVX operators.
 *
 * The same source builds for the host and, freestanding, for the DSP. To give the same bytes on both it uses
 * only integers and correctly rounded float32 operations. From its platform it needs base/memory.h, the
 * messages of base/status.h, rq_parallel_for, rq_plan_conv and rq_nn_choose_kernels.
 *
 * Calls follow the order and rules of hexagon/driver.h. Unlike Qualcomm's library, prepare fixes every shape
 * and finds all that is wrong with a graph, and no run remembers another. */
#ifndef RQ_HEXAGON_EXECUTOR_H
#define RQ_HEXAGON_EXECUTOR_H

#include "hexagon/driver.h"
#include "kernels/hvx/microkernels.h"

typedef struct rq_nn_graph rq_nn_graph;

rq_status rq_nn_create(const rq_nn_settings *settings, rq_nn_graph **graph);
rq_status rq_nn_append_const(rq_nn_graph *graph, const rq_nn_const_def *constant);
rq_status rq_nn_append_node(rq_nn_graph *graph, const rq_nn_node_def *node);
rq_status rq_nn_prepare(rq_nn_graph *graph);

/* Inputs have the declared shapes, except along the batch axes of a BatchSeqConfig node. */
rq_status rq_nn_execute(rq_nn_graph *graph, const rq_nn_arguments *arguments, const rq_nn_call *call);
void rq_nn_destroy(rq_nn_graph *graph);

/* For debugging: sets the message to a line per node, in execution order. */
void rq_nn_describe(const rq_nn_graph *graph);

/* How often each node has run. Fills at most `capacity` entries and returns how many. */
size_t rq_nn_count_runs(const rq_nn_graph *graph, rq_nn_perfinfo *entries, size_t capacity);
void rq_nn_reset_runs(rq_nn_graph *graph);

/* Supplied by the platform: the fastest kernels that `cpu` allows. */
rq_hvx_kernels rq_nn_choose_kernels(rq_cpu cpu);

#endif
