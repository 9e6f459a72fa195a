/* The DSP's form of what the executor takes from the rest of the core: messages, threads and kernels. */
#include "base/status.h"
#include "hexagon/executor/executor.h"
#include "kernels/hvx/conv.h"
#include "requant/requant.h"

static char message[RQ_MESSAGE_BYTES];
static size_t message_length;

const char *rq_error_message(void) { return message; }

static void add_character(char character) {
  if (message_length + 1 < sizeof message) message[message_length++] = character;
  message[message_length] = '\0';
}

static void add_number(uint32_t number) {
  uint32_t place = 1;
  while (number / place >= 10) place *= 10;
  for (; place; place /= 10) add_character((char)('0' + number / place % 10));
}

/* Knows %s, %d, %u and %zu. */
void rq_add_message_v(const char *format, va_list arguments) {
  for (; *format; format++) {
    if (*format != '%') {
      add_character(*format);
      continue;
    }
    format += format[1] == 'z' ? 2 : 1;
    if (*format == 's') {
      for (const char *text = va_arg(arguments, const char *); *text; text++) add_character(*text);
    } else {
      const uint32_t number = va_arg(arguments, uint32_t);
      const bool negative = *format == 'd' && number > INT32_MAX;
      if (negative) add_character('-');
      add_number(negative ? 0 - number : number);
    }
  }
}

void rq_add_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  rq_add_message_v(format, arguments);
  va_end(arguments);
}

void rq_set_message(const char *format, ...) {
  message[message_length = 0] = '\0';
  va_list arguments;
  va_start(arguments, format);
  rq_add_message_v(format, arguments);
  va_end(arguments);
}

size_t rq_pool_threads(const rq_pool *pool) {
  (void)pool;
  return 1;
}

void rq_parallel_for(rq_pool *pool, size_t count, size_t grain, rq_range_fn *work, const void *context) {
  (void)pool, (void)grain;
  if (count) work(context, 0, count, 0);
}

rq_hvx_kernels rq_nn_choose_kernels(rq_cpu cpu) {
  return cpu > RQ_CPU_SCALAR ? rq_hvx_vector_kernels : rq_hvx_scalar_kernels;
}

void rq_plan_conv(const rq_conv *conv, rq_cpu cpu, size_t threads, rq_conv_plan *plan) {
  (void)threads;
  const rq_hvx_kernels kernels = rq_nn_choose_kernels(cpu);
  rq_hvx_plan_conv(conv, &kernels, plan);
}
