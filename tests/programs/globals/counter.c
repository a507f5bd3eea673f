#pragma omp begin declare target
int counter = 5;
#pragma omp end declare target

void add_in_other_file(int amount) {
#pragma omp target parallel for
  for (int i = 0; i < amount; i++)
#pragma omp atomic
    counter++;
}
