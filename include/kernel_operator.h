// The Ascend C kernel API for the Atlas A2 and A3, over Jumar's machine. docs/ascendc.md lists what it covers.
#pragma once

#include "ascendc/arithmetic.h"
#include "ascendc/convert.h"
#include "ascendc/copy.h"
#include "ascendc/cube.h"
#include "ascendc/debug.h"
#include "ascendc/expressions.h"
#include "ascendc/intrinsics.h"
#include "ascendc/keywords.h"
#include "ascendc/launch.h"
#include "ascendc/maths.h"
#include "ascendc/normalise.h"
#include "ascendc/pipe.h"
#include "ascendc/rearrange.h"
#include "ascendc/reduce.h"
#include "ascendc/scalar.h"
#include "ascendc/select.h"
#include "ascendc/sort.h"
#include "ascendc/sync.h"
#include "ascendc/tensor.h"
#include "ascendc/tiling.h"

// The name of the namespace until 2023.
namespace tik2 = AscendC;
