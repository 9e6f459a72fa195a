/* Static analysis for lint: prepares every node of every subgraph without data, and records what fails and
 * which of the target's diagnostics apply. Unlike a call, it goes on after a failure. */
#ifndef RQ_RUNTIME_SURVEY_H
#define RQ_RUNTIME_SURVEY_H

#include "ops/diagnostics/table.h"

typedef struct rq_record {
  const rq_diagnostic *diagnostic; /* NULL for a failure */
  rq_status status;                /* of a failure */
  rq_site site;
  const char *text;
  struct rq_record *next;
} rq_record;

/* `has_placeholders` says for each subgraph whether the declared shapes of its inputs merely stand in for
 * sizes that are free. A failure that may come from such a shape is not recorded. The records are in the
 * order found, and live in `memory`. The interpreter may be an unchecked one. */
rq_status rq_survey(rq_interpreter *interpreter, const uint8_t *has_placeholders, rq_region *memory,
                    rq_record **records);

#endif
