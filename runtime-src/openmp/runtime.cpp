// The OpenMP device runtime as one translation unit, which compiles several times faster than its
// parts would and lets them share inlined code. docs/runtime-design.md describes the design.

#include "allocators.cpp"
#include "atomics.cpp"
#include "copyprivate.cpp"
#include "extensions.cpp"
#include "kernel.cpp"
#include "libc.cpp"
#include "locks.cpp"
#include "loops.cpp"
#include "parallel.cpp"
#include "queries.cpp"
#include "reduce_team.cpp"
#include "reduce_teams.cpp"
#include "report.cpp"
#include "stack.cpp"
#include "synchronization.cpp"
#include "tasks.cpp"
