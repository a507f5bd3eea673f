# Makes the inputs of `cargo xtask bench-commands` in the current folder, at the scale $N.
set -eu

# A program of 30 N files, each with two kernels, a device variable and a function that the next calls.
mkdir program
files=$((30 * N))
for ((i = 0; i < files; i++)); do
  cat > program/part$i.c <<END
#include <math.h>
#pragma omp begin declare target
float weight$i = $i;
float wave$(((i + 1) % files))(float);
float wave$i(float x) { return sinf(x) * weight$i + $i; }
#pragma omp end declare target
float part$i(float *grid, int rows, int columns) {
  float top = 0;
#pragma omp target teams distribute parallel for collapse(2) map(grid[0 : rows * columns])
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++)
      grid[y * columns + x] = wave$(((i + 1) % files))(x + y * $i.5f);
#pragma omp target teams distribute parallel for reduction(max : top) map(to : grid[0 : rows])
  for (int y = $((i % 7)); y < rows; y++)
    top = fmaxf(top, grid[y] * $i.25f);
  return top;
}
END
  declarations+="float part$i(float *, int, int);" calls+="part$i(grid, 8, 8) + "
done
echo "$declarations int main(void) { float grid[64]; return $calls 0 < 0; }" > main.c
(cd program && ls -- *.c | xargs -P "$(nproc)" -n 10 $CC -c && ar rcs ../libprogram.a ./*.o)
$CC -c main.c
$CC main.o program/*.o -lm -o app

# An installation of 50 copies of it, and a host library of 300 N objects with no device code.
mkdir tree host
for ((i = 0; i < 50; i++)); do cp app tree/app$i; done
devrt check tree --write-kernels kernels.toml
echo 'static int unused;' | $CLANG -xc -c - -o plain.o
for ((i = 0; i < 300 * N; i++)); do cp plain.o host/plain$i.o; done
ar rcs libhost.a host/*.o
echo 'int main(void) { return 0; }' | $CLANG -xc -c - -o host.o

# A device library of 5 N files of 40 functions, each with a type of its own, and its next release.
mkdir library
for ((i = 0; i < 5 * N; i++)); do
  for ((j = 0; j < 40; j++)); do
    echo "struct s${i}_$j { int n; float v[$((j + 1))]; };
float f${i}_$j(struct s${i}_$j *s) { float x = $i; while (s->n--) x = x * $j + s->v[s->n]; return x; }"
  done > library/part$i.c
  sources+="'part$i.c', "
done
printf "name = 'parts'\nversion = '1.0.0'\nsources = [%s]\n" "$sources" > library/runtime.toml
devrt build library --arch sm_80,sm_90 --out old
devrt abi dump old -o old.abi
sed -i 's/1.0.0/2.0.0/' library/runtime.toml
sed -i 's/int n;/long n;/' library/part0.c
devrt build library --arch sm_80,sm_90 --out new

# A store of 100 N variants. An entry's folder may have any name.
devrt install --store store --arch sm_80,sm_86,sm_89,sm_90
for entry in store/runtimes/*; do
  for ((i = 1; i < 25 * N; i++)); do cp -rl "$entry" "$entry-$i"; done
done

# A table of 20 N transforms, and their database.
echo size,exec_op,type > table.csv
for ((i = 0; i < 20 * N; i++)); do echo "$((10 + 6 * i)),block,r2c"; done >> table.csv
devrt db build db table.csv --arch sm_90 --emit database,bitcode
