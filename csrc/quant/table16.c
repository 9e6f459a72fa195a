/* Fills the 513-entry lookup table by which int16 operators approximate a real function. */
#include "quant/table16.h"

#include <math.h>

#include "quant/rescale.h"

/* One operation on float32 values, done in double and then rounded, gives the float32 result. */
static double narrow(const rq_table16_spec *spec, double x) { return spec->in_float ? (float)x : x; }

static double multiply_add(const rq_table16_spec *spec, double a, double b, double c) {
  if (!spec->in_float) return a * b + c;
  return rq_multiply_add(spec->fuses_multiply_adds, (float)a, (float)b, (float)c);
}

static double real_value(const rq_table16_spec *spec, double scale, int32_t zero_point, int32_t code) {
  return narrow(spec, narrow(spec, scale) * ((double)code - zero_point));
}

static double value_at(const rq_table16_spec *spec, double x) {
  return narrow(spec, spec->function(narrow(spec, x), spec->context));
}

static double sample(const rq_table16_spec *spec, double x, double codes_per_unit) {
  return narrow(spec, value_at(spec, x) * codes_per_unit);
}

/* NaN comes of infinite samples, and the targets' cast makes it 0. */
static int16_t to_code(double whole) {
  return (int16_t)(isnan(whole) ? 0 : rq_clamp(rq_saturate32(whole), INT16_MIN, INT16_MAX));
}

void rq_fill_table16(const rq_table16_spec *spec, rq_table16 *table) {
  const double first = real_value(spec, spec->input_scale, spec->input_zero_point, INT16_MIN);
  const double last = real_value(spec, spec->input_scale, spec->input_zero_point, INT16_MAX);
  const double lowest = real_value(spec, spec->output_scale, spec->output_zero_point, INT16_MIN);
  const double highest = real_value(spec, spec->output_scale, spec->output_zero_point, INT16_MAX);
  const double span = narrow(spec, narrow(spec, last - first) / RQ_TABLE16_SPANS);
  const double codes_per_unit = narrow(spec, 65536 / narrow(spec, highest - lowest));

  for (int i = 0; i < RQ_TABLE16_SPANS; i++) {
    const double x = multiply_add(spec, i, span, first);
    const double start = round(sample(spec, x, codes_per_unit));
    const double middle = round(sample(spec, x + span / 2, codes_per_unit));
    const double end = value_at(spec, multiply_add(spec, i + 1, span, first));
    /* The entry takes on half of the error that a straight line makes in the middle of its span. */
    const double error = narrow(spec, round(multiply_add(spec, end, codes_per_unit, start) / 2) - middle);
    table->at[i] = to_code(start - round(error / 2));
  }
  table->at[RQ_TABLE16_SPANS] = to_code(round(sample(spec, last, codes_per_unit)));
}
