// The OpenMP pool that torch has loaded. A second pool would spin against it for the same cores.
#pragma once

namespace jumar {

// What torch.get_num_threads() says; 1 where there is no pool to use.
int pool_size();

// The number of the calling thread in the pool.
int pool_thread();

// Runs `work(argument)` on up to `threads` threads, of which the caller is one.
void run_on_pool(int threads, void (*work)(void*), void* argument);

}  // namespace jumar
