#include "ops/table.h"

const rq_op rq_binary_ops[] = {
    {0},
};
