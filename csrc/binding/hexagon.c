#include "binding/binding.h"

PyMethodDef rq_py_hexagon_methods[] = {{0}};
