/* How the emulator driver talks to the executor on the DSP.
 *
 * The driver fills the shared file, sends a request, and waits for the reply. Every field has 32 bits, so
 * both sides lay the structs out alike. */
#ifndef RQ_HEXAGON_DSP_PROTOCOL_H
#define RQ_HEXAGON_DSP_PROTOCOL_H

#include "hexagon/nn.h"

enum { RQ_DSP_CHANNEL_FD = 0, RQ_DSP_LOG_FD = 2, RQ_DSP_SHARED_FD = 3 };

enum { RQ_DSP_MAGIC = 0x72710001 }; /* its low half is the version of this file */

typedef enum {
  RQ_DSP_PREPARE, /* the shared file holds records; once for each process */
  RQ_DSP_EXECUTE, /* it holds an rq_dsp_tensor for each input and output, then their data */
} rq_dsp_command;

typedef struct {
  uint32_t magic, command, shared_bytes;
  uint32_t cpu, memory_limit;         /* to prepare */
  uint32_t input_count, output_count; /* to execute */
} rq_dsp_request;

typedef struct {
  uint32_t magic, status;
  char log[504];
} rq_dsp_reply;

/* Followed by a node's inputs and outputs, or by a constant's bytes, padded to a multiple of four. */
typedef struct {
  uint32_t is_constant, id, op, padding, input_count, output_count, shape[RQ_NN_RANK], bytes;
} rq_dsp_record;

/* For an output `bytes` is its capacity, and comes back as its size. */
typedef struct {
  uint32_t shape[RQ_NN_RANK], offset, bytes;
} rq_dsp_tensor;

#endif
