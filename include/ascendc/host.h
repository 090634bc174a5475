// The API of an operator's host code. The vendor's many header names all lead here.
#pragma once

#include "host/function_tiling.h"
#include "host/matmul_tiling.h"
#include "host/op_def.h"
