// LLVM's extensions: ompx.h, dynamic shared memory and indirect calls.

#include "state.h"

extern "C" __attribute__((address_space(3), aligned(16))) char __devrt_dynamic_shared[];

namespace devrt {

template <class Bits, class T> INLINE T shuffle_as(u64 mask, T value, u32 delta, i32 width) {
  Bits bits = __builtin_bit_cast(Bits, value);
  return __builtin_bit_cast(T, hw::shuffle_down(u32(mask), bits, delta, width));
}

extern "C" {

i32 ompx_thread_id(i32 dimension) { return hw::thread(dimension); }
i32 ompx_block_id(i32 dimension) { return hw::block(dimension); }
i32 ompx_block_dim(i32 dimension) { return hw::threads(dimension); }
i32 ompx_grid_dim(i32 dimension) { return hw::blocks(dimension); }

void ompx_sync_block(i32) { hw::aligned_block_barrier(); }
void ompx_sync_block_acq_rel() { hw::aligned_block_barrier(); }
void ompx_sync_block_divergent(i32) { hw::block_barrier(); }

u64 ompx_ballot_sync(u64 mask, i32 value) { return hw::ballot(u32(mask), value); }

i32 ompx_shfl_down_sync_i(u64 mask, i32 value, u32 delta, i32 width) {
  return shuffle_as<u32>(mask, value, delta, width);
}
float ompx_shfl_down_sync_f(u64 mask, float value, u32 delta, i32 width) {
  return shuffle_as<u32>(mask, value, delta, width);
}
i64 ompx_shfl_down_sync_l(u64 mask, i64 value, u32 delta, i32 width) {
  return shuffle_as<u64>(mask, value, delta, width);
}
double ompx_shfl_down_sync_d(u64 mask, double value, u32 delta, i32 width) {
  return shuffle_as<u64>(mask, value, delta, width);
}

void *llvm_omp_target_dynamic_shared_alloc() { return (void *)__devrt_dynamic_shared; }
void *llvm_omp_get_dynamic_shared() { return (void *)__devrt_dynamic_shared; }

// The device's address of a `declare target indirect` function, or else the argument.
void *__llvm_omp_indirect_call_lookup(void *host) {
  const IndirectCall *table = device().indirect_calls;
  for (u64 low = 0, high = device().indirect_call_count; low < high;) {
    u64 middle = low + (high - low) / 2;
    if (table[middle].host == host)
      return table[middle].device;
    if (u64(table[middle].host) < u64(host))
      low = middle + 1;
    else
      high = middle;
  }
  return host;
}
}

} // namespace devrt
