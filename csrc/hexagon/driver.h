/* The driver interface: the one way to run a Hexagon NN graph, with three implementations behind it.
 *
 * Call order for each graph: init, every constant, every node in execution order, prepare, execute any
 * number of times, teardown. After a failure in or before prepare, only teardown may follow; a failed
 * execute may be tried again. One graph is used by one thread at a time, but the graphs of one driver may
 * all run at once.
 *
 * A refused graph or a broken device is RQ_DEVICE_FAILED, and the message ends with the driver's log. */
#ifndef RQ_HEXAGON_DRIVER_H
#define RQ_HEXAGON_DRIVER_H

#include "base/cpu.h"
#include "base/memory.h"
#include "base/pool.h"
#include "hexagon/nn.h"

/* Settings of Qualcomm's library, which change no result. */
typedef struct {
  int debug;          /* how much it logs */
  uint32_t powersave; /* from 0, the fastest clocks, to 255; it holds for the whole DSP */
} rq_nn_levels;

/* What a graph may use. Each driver takes the fields that it can honour. */
typedef struct {
  rq_cpu cpu;        /* with nothing above RQ_CPU_SCALAR, the emulator runs scalar kernels in place of HVX */
  size_t threads;    /* the most that a pool passed to execute will have; 0 means 1 */
  rq_budget *budget; /* may be NULL; outlives the graph */
  rq_nn_levels levels;
} rq_nn_settings;

/* What one call may use. {0} is valid. */
typedef struct {
  rq_pool *pool;
  bool (*cancelled)(void *context); /* polled on the calling thread; true ends the call with RQ_CANCELLED */
  void *context;
} rq_nn_call;

typedef struct rq_nn_driver rq_nn_driver;

/* `graph` is what init gave. All that is passed to the two appends is copied. */
struct rq_nn_driver {
  const char *name; /* "host", "emulator" or "vendor" */
  rq_status (*init)(rq_nn_driver *driver, const rq_nn_settings *settings, void **graph);
  rq_status (*append_const)(void *graph, const rq_nn_const_def *constant);
  rq_status (*append_node)(void *graph, const rq_nn_node_def *node);
  rq_status (*prepare)(void *graph, const rq_nn_call *call);
  rq_status (*execute)(void *graph, const rq_nn_arguments *arguments, const rq_nn_call *call);
  void (*teardown)(void *graph);       /* takes NULL too */
  void (*close)(rq_nn_driver *driver); /* after every teardown */
};

/* Our executor, in this process. */
rq_nn_driver *rq_nn_open_host(void);

/* Our executor built for Hexagon, `program`, under the emulator `qemu`; both are paths. Each graph gets its
 * own process, which is started again after a crash, a cancellation or a fork. A call that takes more than
 * `timeout` seconds counts as a hang. */
rq_status rq_nn_open_emulator(const char *qemu, const char *program, double timeout, rq_nn_driver **driver);

/* A library with the interface of Qualcomm's libhexagon_interface.so. Fails unless it has every function, the
 * right version, a supported device and the operator ids of hexagon/nn.h. */
rq_status rq_nn_open_vendor(const char *path, rq_nn_driver **driver);

#endif
