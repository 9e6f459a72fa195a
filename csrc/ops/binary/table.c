/* The registry of the binary element-wise operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/binary/binary.h"

enum {
  FLOATS = RQ_F32 | RQ_F16,
  SIGNED = RQ_I8 | RQ_I16 | RQ_I32 | RQ_I64,
  NUMBERS = FLOATS | SIGNED | RQ_U8,
  INTEGERS = SIGNED | RQ_U8 | RQ_U16 | RQ_U32,
};

/* clang-format off */
const rq_op rq_binary_ops[] = {
  /* name                in, out        types                    prepare                  run, variant */
  {"ADD",                2, 2, 1,       NUMBERS,                 rq_arithmetic_prepare,   rq_elementwise_run, RQ_BINARY_ADD},
  {"ADD_N",              1, RQ_MANY, 1, RQ_F32 | RQ_I32 | RQ_I8, rq_add_n_prepare,        rq_add_n_run},
  {"ATAN2",              2, 2, 1,       FLOATS | RQ_F64,         rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_ATAN2},
  {"BITWISE_XOR",        2, 2, 1,       INTEGERS,                rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_XOR},
  {"DIV",                2, 2, 1,       NUMBERS,                 rq_arithmetic_prepare,   rq_elementwise_run, RQ_BINARY_DIV},
  {"EQUAL",              2, 2, 1,       NUMBERS | RQ_B8,         rq_compare_prepare,      rq_elementwise_run, RQ_BINARY_EQUAL},
  {"FLOOR_DIV",          2, 2, 1,       RQ_F32 | SIGNED,         rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_FLOOR_DIV},
  {"FLOOR_MOD",          2, 2, 1,       RQ_F32 | SIGNED,         rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_FLOOR_MOD},
  {"GREATER",            2, 2, 1,       NUMBERS,                 rq_compare_prepare,      rq_elementwise_run, RQ_BINARY_GREATER},
  {"GREATER_EQUAL",      2, 2, 1,       NUMBERS,                 rq_compare_prepare,      rq_elementwise_run, RQ_BINARY_GREATER_EQUAL},
  {"LESS",               2, 2, 1,       NUMBERS,                 rq_compare_prepare,      rq_elementwise_run, RQ_BINARY_LESS},
  {"LESS_EQUAL",         2, 2, 1,       NUMBERS,                 rq_compare_prepare,      rq_elementwise_run, RQ_BINARY_LESS_EQUAL},
  {"LOGICAL_AND",        2, 2, 1,       RQ_B8,                   rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_AND},
  {"LOGICAL_OR",         2, 2, 1,       RQ_B8,                   rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_OR},
  {"MAXIMUM",            2, 2, 1,       NUMBERS,                 rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_MAXIMUM},
  {"MINIMUM",            2, 2, 1,       NUMBERS,                 rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_MINIMUM},
  {"MUL",                2, 2, 1,       NUMBERS | RQ_U32,        rq_arithmetic_prepare,   rq_elementwise_run, RQ_BINARY_MUL},
  {"NOT_EQUAL",          2, 2, 1,       NUMBERS | RQ_B8,         rq_compare_prepare,      rq_elementwise_run, RQ_BINARY_NOT_EQUAL},
  {"POW",                2, 2, 1,       RQ_F32 | RQ_I32,         rq_pow_prepare,          rq_elementwise_run, RQ_BINARY_POW},
  {"PRELU",              2, 2, 1,       RQ_F32 | RQ_CODES,       rq_prelu_prepare,        rq_elementwise_run, RQ_BINARY_PRELU},
  {"RIGHT_SHIFT",        2, 2, 1,       INTEGERS,                rq_plain_binary_prepare, rq_elementwise_run, RQ_BINARY_RIGHT_SHIFT},
  {"ROPE",               3, 3, 1,       RQ_F32,                  rq_rope_prepare,         rq_rope_run},
  {"SELECT",             3, 3, 1,       RQ_ANY_VALUES,           rq_select_prepare,       rq_elementwise_run, .typed_input = 1},
  {"SELECT_V2",          3, 3, 1,       RQ_ANY_VALUES,           rq_select_v2_prepare,    rq_elementwise_run, .typed_input = 1},
  {"SQUARED_DIFFERENCE", 2, 2, 1,       NUMBERS,                 rq_arithmetic_prepare,   rq_elementwise_run, RQ_BINARY_SQUARED_DIFFERENCE},
  {"SUB",                2, 2, 1,       NUMBERS,                 rq_arithmetic_prepare,   rq_elementwise_run, RQ_BINARY_SUB},
  {0},
};
/* clang-format on */
