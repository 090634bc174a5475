// The functions that compiled kernels call. All tiles are dense and row-major, in a thread's scratch.
#pragma once

#include <cstdint>

#include "runtime/program.h"
#include "support/kernel_abi.h"

extern "C" {

// result = addend + a @ b, `batch` times. `addend` may be null, or the same as `result`. Meanwhile it prefetches the
// `ahead_count` tiles at `ahead`. bf16 sums in float32, and i8 and i16 in int32; they repack B into `work`. bf16 and i8
// need the instructions that HostTarget reports, and i16 needs AVX2. For the rest, `work` is null or `64 * depth`
// bytes.
using JumarDot = void(void* result, const void* addend, const void* a, const void* b, int64_t batch, int64_t rows,
                      int64_t columns, int64_t depth, void* work, const jumar::Forecast* ahead, int64_t ahead_count);
JumarDot jumar_dot_f32, jumar_dot_f64, jumar_dot_i32, jumar_dot_i64, jumar_dot_bf16, jumar_dot_i8, jumar_dot_i16;

// `rows` and `columns` are the source's. Pitches and the element size are in bytes.
void jumar_transpose(char* to, int64_t to_pitch, const char* from, int64_t from_pitch, int64_t rows, int64_t columns,
                     int64_t size);

// Sorts along the middle axis of [outer, length, inner]. NaN is the largest value.
void jumar_sort(void* to, const void* from, int64_t outer, int64_t length, int64_t inner, int64_t elem,
                int64_t is_unsigned, int64_t descending);
void jumar_histogram(int32_t* bins, int64_t bin_count, const void* values, int64_t count, int64_t size);

// Notes the tile that an access is about to touch. With `only_jumps`, a row that follows on from it is not forecast.
void jumar_forecast(jumar::Forecast* forecast, int64_t start, int64_t pitch, int64_t rows, int64_t row_bytes,
                    int64_t only_jumps);

// Copies the elements whose bit is set in `mask`.
void jumar_move_lanes(char* to, const char* from, uint64_t mask, int64_t size);

void jumar_print_text(jumar::Frame* frame, int32_t site);
void jumar_print_tile(jumar::Frame* frame, int32_t site, const char* data, const int64_t* shape, int64_t rank,
                      int64_t elem, int64_t is_signed, int64_t hex);

// These four do not return if the program fails or the launch is to stop.
void jumar_poll(jumar::Frame* frame);
void jumar_spin(jumar::Frame* frame, int32_t site, jumar::Spin* loop);
void jumar_fail_assertion(jumar::Frame* frame, int32_t site);
int64_t jumar_call(jumar::Frame* frame, int32_t site, jumar::RuntimeCall* function, const int64_t* arguments);

jumar::RuntimeCall jumar_grid_barrier;

int64_t jumar_clock();
}
