// What differs between the compilers and processors that the FFT is built for.

#pragma once

#if defined(__CUDACC__)
#define DEVICE __device__
#define ALWAYS_INLINE __device__ __forceinline__
#define CONSTEXPR __host__ __device__ constexpr
#else
#define DEVICE
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define CONSTEXPR __attribute__((always_inline)) constexpr
#endif

namespace fft {

#if defined(__CUDACC__)
ALWAYS_INLINE void blockBarrier() { __syncthreads(); }

#elif defined(__NVPTX__)
#define KERNEL __attribute__((nvptx_kernel))
#define SHARED __attribute__((address_space(3), loader_uninitialized))
ALWAYS_INLINE void blockBarrier() { __syncthreads(); }
ALWAYS_INLINE unsigned threadIndex() { return __nvvm_read_ptx_sreg_tid_x(); }
ALWAYS_INLINE unsigned blockSize() { return __nvvm_read_ptx_sreg_ntid_x(); }
ALWAYS_INLINE unsigned blockIndex() { return __nvvm_read_ptx_sreg_ctaid_x(); }
ALWAYS_INLINE unsigned gridSize() { return __nvvm_read_ptx_sreg_nctaid_x(); }

#elif defined(__AMDGCN__)
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected")))
#define SHARED __attribute__((address_space(3), loader_uninitialized))
ALWAYS_INLINE void blockBarrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
ALWAYS_INLINE unsigned threadIndex() { return __builtin_amdgcn_workitem_id_x(); }
ALWAYS_INLINE unsigned blockSize() { return __builtin_amdgcn_workgroup_size_x(); }
ALWAYS_INLINE unsigned blockIndex() { return __builtin_amdgcn_workgroup_id_x(); }
ALWAYS_INLINE unsigned gridSize() { return __builtin_amdgcn_grid_size_x() / blockSize(); }

#else
// On the CPU, a call of the entry point is a grid of one block of one thread.
#define KERNEL
ALWAYS_INLINE void blockBarrier() {}
ALWAYS_INLINE unsigned threadIndex() { return 0; }
ALWAYS_INLINE unsigned blockSize() { return 1; }
ALWAYS_INLINE unsigned blockIndex() { return 0; }
ALWAYS_INLINE unsigned gridSize() { return 1; }
#endif

} // namespace fft
