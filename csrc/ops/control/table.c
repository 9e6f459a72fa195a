/* The registry of the control-flow and resource operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/control/control.h"

enum { ANY = RQ_ANY_DATA | RQ_HANDLE };

/* clang-format off */
const rq_op rq_control_ops[] = {
  /* name                 inputs      outputs  types */
  {"ASSIGN_VARIABLE",     2, 2,       0,       RQ_ANY_VALUES, rq_assign_variable_prepare, rq_assign_variable_run,
   .flags = RQ_OP_STATEFUL, .typed_input = 1},
  {"CALL_ONCE",           0, 0,       0,       0,         rq_call_once_prepare, rq_call_once_run, .flags = RQ_OP_STATEFUL},
  {"IF",                  1, RQ_MANY, RQ_MANY, RQ_B8,     rq_if_prepare, rq_if_run, .flags = RQ_OP_STATEFUL},
  {"READ_VARIABLE",       1, 1,       1,       RQ_HANDLE | RQ_I32, rq_read_variable_prepare, rq_read_variable_run,
   .flags = RQ_OP_STATEFUL},
  {"STABLEHLO_COMPOSITE", 0, RQ_MANY, RQ_MANY, ANY,       rq_composite_prepare, rq_composite_run, .flags = RQ_OP_STATEFUL},
  {"VAR_HANDLE",          0, 0,       1,       0,         rq_var_handle_prepare, rq_var_handle_run, .flags = RQ_OP_SHAPE_ONLY},
  {"WHILE",               0, RQ_MANY, RQ_MANY, ANY,       rq_while_prepare, rq_while_run, .flags = RQ_OP_STATEFUL},
  {0},
};
/* clang-format on */
