/* Failure is a returned status plus one message per thread. Nothing in the core aborts on input. */
#ifndef RQ_BASE_STATUS_H
#define RQ_BASE_STATUS_H

#include <stdarg.h>

#include "requant/types.h"

#if defined(__MINGW32__) && !defined(__clang__)
#define RQ_PRINTF_DIALECT gnu_printf /* there plain printf means Microsoft's, which has no %zu */
#else
#define RQ_PRINTF_DIALECT printf
#endif
#define RQ_PRINTF(format_at) __attribute__((format(RQ_PRINTF_DIALECT, format_at, (format_at) + 1)))

/* Returns from the enclosing function unless `call` succeeds. */
#define RQ_TRY(call)                            \
  do {                                          \
    const rq_status try_status = (call);        \
    if (try_status != RQ_OK) return try_status; \
  } while (0)

#define RQ_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { RQ_MESSAGE_BYTES = 4096 };

/* Replaces this thread's message. */
RQ_PRINTF(1) void rq_set_message(const char *format, ...);

/* Adds to this thread's message; what does not fit is dropped. */
RQ_PRINTF(1) void rq_add_message(const char *format, ...);
void rq_add_message_v(const char *format, va_list arguments);

/* Sets the message and yields `status`. A macro, so that static analysis sees which value comes back. */
#define rq_fail(status, ...) (rq_set_message(__VA_ARGS__), (status))

#endif
