// A pure tone, and a search for it in a spectrum.

#include <math.h>
#include <stdio.h>

constexpr unsigned Size = 64;

inline void makeTone(float *signal, unsigned frequency) {
  for (unsigned i = 0; i < Size; ++i)
    signal[i] = cosf(2 * M_PI * frequency * i / Size);
}

inline void printPeaks(const float *spectrum) {
  for (unsigned k = 0; k <= Size / 2; ++k)
    if (float height = hypotf(spectrum[2 * k], spectrum[2 * k + 1]); height > 0.01f)
      printf("a peak of %.1f at %u\n", height, k);
}
