/* Batch inference by data parallelism: a model that takes one sample is run on many, each thread taking whole
 * sequences with a worker of its own. The model's state lasts within a sequence, and a sample that is in none
 * is a sequence by itself. rq_predict, rq_compare and rq_calibrate are built on this.
 *
 * A batch may end anywhere. The worker of its last sequence is then suspended, for the next batch to resume.
 */
#ifndef RQ_RUNTIME_BATCH_H
#define RQ_RUNTIME_BATCH_H

#include "runtime/interpreter.h"

/* After a sequence's first sample, this input takes the last sample's output in place of the batch's data. */
typedef struct {
  int64_t output, input; /* positions among the subgraph's */
} rq_feedback;

typedef struct {
  size_t subgraph; /* the entry point that the samples are for */
  size_t count;
  size_t first; /* the number of its first sample in the whole data set, for messages */
  size_t input_count;
  /* Each has the shape of one sample and the data of `count`. A quantized input may be given as float32. */
  const rq_array *inputs;
  const int64_t *positions; /* of each sample in its sequence, which begins at 0; NULL without sequences */
  size_t feedback_count;
  const rq_feedback *feedback;
} rq_batch;

/* The thread that runs a sample, and what it polls for cancellation. */
typedef struct {
  size_t index; /* below the pool's thread count */
  size_t slot;  /* of the workers for the sample's sequence; see rq_sample_workers */
  rq_watch watch;
} rq_batch_thread;

typedef rq_status rq_sample_fn(void *context, const rq_batch_thread *thread, size_t sample);

/* Calls `work` for every sample, on the threads of `interpreter`: for those of one sequence, in order and on
 * one thread. A failure stops the rest and names its sample. */
rq_status rq_for_each_sample(rq_interpreter *interpreter, const rq_batch *batch, rq_sample_fn *work,
                             void *context);

/* Fails unless the model has the batch's subgraph, and that has the inputs and outputs of its feedback. */
rq_status rq_check_batch(const rq_interpreter *interpreter, const rq_batch *batch);

/* Readies a frame of one of `workers` to run a sample, from the state that its sequence has reached. They
 * need not be of the interpreter whose threads are in use. */
rq_status rq_load_sample(rq_interpreter *interpreter, rq_sample_workers *workers,
                         const rq_batch_thread *thread, rq_frame_mode mode, const rq_batch *batch,
                         size_t sample, rq_frame **frame);

/* Runs a loaded frame, and keeps the outputs that are fed back. `observer` may be NULL. */
rq_status rq_run_sample(rq_frame *frame, const rq_batch *batch, rq_observer *observer);

/* Call after a batch, for each set of workers that ran it, so that the next batch can resume it. */
void rq_suspend_sequence(rq_sample_workers *workers, const rq_batch *batch);

/* The outputs of a whole batch. Start from RQ_NO_OUTPUTS. */
typedef struct {
  rq_mutex mutex;
  rq_region memory;
  size_t count;
  rq_array *arrays; /* each has the shape of one sample and the data of all */
} rq_outputs;
#define RQ_NO_OUTPUTS \
  { .mutex = RQ_MUTEX_INIT }

/* Copies in what `frame` has just computed. Safe from several threads. */
rq_status rq_collect_outputs(rq_outputs *outputs, const rq_frame *frame, const rq_batch *batch,
                             size_t sample);
void rq_free_outputs(rq_outputs *outputs);

/* With `stream`, samples run in order and continue from the state that rq_invoke keeps. */
rq_status rq_predict(rq_interpreter *interpreter, const rq_batch *batch, bool stream, rq_outputs *outputs);

#endif
