// flags: -fopenmp-extensions
/* ompx.h in a bare kernel, and dynamic shared memory. */
#include "check.h"
#include <ompx.h>

int main(void) {
  int ids[2][64], sums[2][2], reversed[64];
  unsigned votes[2];
#pragma omp target teams ompx_bare num_teams(2) thread_limit(64) map(from : ids, sums, votes)
  {
    int block = ompx_block_id_x(), thread = ompx_thread_id_x();
    ids[block][thread] = ompx_grid_dim_x() * ompx_block_dim_x() * ompx_block_dim_y() + thread;
    ompx_sync_block_acq_rel();
    double sum = ids[block][63 - thread] - 128;
    for (int delta = 16; delta; delta /= 2)
      sum += ompx_shfl_down_sync_d(~0u, sum, delta, 32);
    unsigned vote = ompx_ballot_sync(~0u, thread % 2);
    if (thread % 32 == 0)
      sums[block][thread / 32] = sum;
    if (thread == 0)
      votes[block] = vote;
  }
  for (int block = 0; block < 2; block++) {
    CHECK_EQ(ids[block][63], 128 + 63);
    CHECK_EQ(sums[block][0], 1520);
    CHECK_EQ(sums[block][1], 496);
    CHECK_EQ(votes[block], 0xaaaaaaaa);
  }

#pragma omp target parallel num_threads(64) ompx_dyn_cgroup_mem(64 * sizeof(int))                  \
    map(from : reversed)
  {
    int *shared = llvm_omp_target_dynamic_shared_alloc(), me = omp_get_thread_num();
    shared[me] = me;
#pragma omp barrier
    reversed[me] = shared[63 - me];
  }
  for (int i = 0; i < 64; i++)
    CHECK_EQ(reversed[i], 63 - i);
  return finish();
}
