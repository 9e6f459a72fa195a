#ifndef RQ_OPS_CONTROL_CONTROL_H
#define RQ_OPS_CONTROL_CONTROL_H

#include "ops/op.h"

/* flow.c */
rq_status rq_call_once_prepare(rq_node *node), rq_call_once_run(const rq_node *node);
rq_status rq_if_prepare(rq_node *node), rq_if_run(const rq_node *node);
rq_status rq_while_prepare(rq_node *node), rq_while_run(const rq_node *node);
rq_status rq_composite_prepare(rq_node *node), rq_composite_run(const rq_node *node);

/* resources.c */
rq_status rq_var_handle_prepare(rq_node *node), rq_var_handle_run(const rq_node *node);
rq_status rq_read_variable_prepare(rq_node *node), rq_read_variable_run(const rq_node *node);
rq_status rq_assign_variable_prepare(rq_node *node), rq_assign_variable_run(const rq_node *node);

#endif
