#include "ops/table.h"

const rq_op rq_linear_ops[] = {
    {0},
};
