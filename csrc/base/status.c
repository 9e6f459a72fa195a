/* The thread-local message that explains the last failed status. */
#include "base/status.h"

#include <stdio.h>
#include <string.h>

#include "requant/requant.h"

static _Thread_local char message[RQ_MESSAGE_BYTES];

const char *rq_error_message(void) { return message; }

void rq_add_message_v(const char *format, va_list arguments) {
  const size_t used = strlen(message);
  vsnprintf(message + used, sizeof message - used, format, arguments);
}

void rq_add_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  rq_add_message_v(format, arguments);
  va_end(arguments);
}

void rq_set_message(const char *format, ...) {
  message[0] = '\0';
  va_list arguments;
  va_start(arguments, format);
  rq_add_message_v(format, arguments);
  va_end(arguments);
}
