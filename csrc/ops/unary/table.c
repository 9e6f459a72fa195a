#include "ops/table.h"

const rq_op rq_unary_ops[] = {
    {0},
};
