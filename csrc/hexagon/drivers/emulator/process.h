/* An emulator process and the files that lead to it. It does not outlive this process, however that ends. */
#ifndef RQ_HEXAGON_DRIVERS_EMULATOR_PROCESS_H
#define RQ_HEXAGON_DRIVERS_EMULATOR_PROCESS_H

#include <sys/types.h>

#include "hexagon/driver.h"
#include "hexagon/dsp/protocol.h"

/* Start from {0}. */
typedef struct {
  pid_t pid, parent;
  int channel, shared, log, lifeline;
} rq_dsp_process;

/* The messages of these functions are for a driver's log. */
rq_status rq_dsp_start(rq_dsp_process *process, const char *qemu, const char *program);

/* False too in a forked child, whose copy names its parent's emulator. */
bool rq_dsp_is_running(const rq_dsp_process *process);

/* Sends a request and waits for its reply. If none comes, or the call is cancelled,
 * the process is stopped. */
rq_status rq_dsp_ask(rq_dsp_process *process, const rq_dsp_request *request, double timeout,
                     const rq_nn_call *call, rq_dsp_reply *reply);

/* Kills and reaps the process, if it is ours, and closes the files. */
void rq_dsp_stop(rq_dsp_process *process);

#endif
