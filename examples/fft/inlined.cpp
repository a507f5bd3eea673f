// The threads of an OpenMP team share an FFT, which devrt inlines into the kernel.

#include "lto_database.hpp.inc"
#include "tone.h"

#include <omp.h>

using namespace devrt_db::fft;
using FFT = kernel<Size, exec_op::block, type::r2c, direction::forward, float, real_mode::folded>;

static void barrier() {
#pragma omp barrier
}

int main() {
  float signal[Size], spectrum[Size + 2], work[FFT::work_size];
  makeTone(signal, 5);
#pragma omp target parallel num_threads(4) map(to : signal) map(from : spectrum) map(alloc : work)
  FFT::execute(signal, spectrum, work, omp_get_thread_num(), omp_get_num_threads(), barrier);
  printPeaks(spectrum);
}
