#include "ops/table.h"

const rq_op rq_sequence_ops[] = {
    {0},
};
