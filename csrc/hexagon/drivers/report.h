/* The one form in which a driver fails. */
#ifndef RQ_HEXAGON_DRIVERS_REPORT_H
#define RQ_HEXAGON_DRIVERS_REPORT_H

#include <stdio.h>

#include "base/status.h"

/* `log` may be the current message. */
static inline rq_status rq_nn_report(const char *driver, const char *action, const char *log) {
  char copy[RQ_MESSAGE_BYTES];
  snprintf(copy, sizeof copy, "%s", *log ? log : "(empty)");
  return rq_fail(RQ_DEVICE_FAILED, "the Hexagon %s driver failed to %s. Its log: %s", driver, action, copy);
}

#endif
