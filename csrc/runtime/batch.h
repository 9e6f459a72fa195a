/* Batch inference by data parallelism: a model that takes one sample is run on many, each thread taking whole
 * samples with a worker of its own. rq_predict, rq_compare and rq_calibrate are built on this. */
#ifndef RQ_RUNTIME_BATCH_H
#define RQ_RUNTIME_BATCH_H

#include "runtime/interpreter.h"

typedef struct {
  size_t subgraph; /* the entry point that the samples are for */
  size_t count;
  size_t first; /* the number of its first sample in the whole data set, for messages */
  size_t input_count;
  /* Each has the shape of one sample and the data of `count`. A quantized input may be given as float32. */
  const rq_array *inputs;
} rq_batch;

/* The thread that runs a sample, and what it polls for cancellation. */
typedef struct {
  size_t index; /* below the pool's thread count */
  rq_watch watch;
} rq_batch_thread;

typedef rq_status rq_sample_fn(void *context, const rq_batch_thread *thread, size_t sample);

/* Calls `work` for every sample, on the threads of `interpreter`. A failure stops the rest and names its
 * sample. */
rq_status rq_for_each_sample(rq_interpreter *interpreter, const rq_batch *batch, rq_sample_fn *work,
                             void *context);

/* Fails unless the model has the batch's subgraph. */
rq_status rq_expect_batch_subgraph(const rq_interpreter *interpreter, const rq_batch *batch);

/* Readies the thread's own frame to run one sample from the model's initial state. `interpreter` need not be
 * the one whose threads are in use. */
rq_status rq_load_sample(rq_interpreter *interpreter, const rq_batch_thread *thread, rq_frame_mode mode,
                         const rq_batch *batch, size_t sample, rq_frame **frame);

/* The outputs of a whole batch. Start from RQ_NO_OUTPUTS. */
typedef struct {
  pthread_mutex_t mutex;
  rq_region memory;
  size_t count;
  rq_array *arrays; /* each has the shape of one sample and the data of all */
} rq_outputs;
#define RQ_NO_OUTPUTS \
  { .mutex = PTHREAD_MUTEX_INITIALIZER }

/* Copies in what `frame` has just computed. Safe from several threads. */
rq_status rq_collect_outputs(rq_outputs *outputs, const rq_frame *frame, const rq_batch *batch,
                             size_t sample);
void rq_free_outputs(rq_outputs *outputs);

/* With `stream`, samples run in order and continue from the state that rq_invoke keeps. */
rq_status rq_predict(rq_interpreter *interpreter, const rq_batch *batch, bool stream, rq_outputs *outputs);

#endif
