# One FFT, inlined into an OpenMP kernel and loaded from a database.
#
#   cmake -B build -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_PREFIX_PATH=DEVRT_PREFIX [-DGPU=sm_90]

cmake_minimum_required(VERSION 3.21)
project(fft_example CXX)
find_package(DevrtDb REQUIRED)

set(GPU "" CACHE STRING "The GPU to offload to; if empty, the CPU")
devrt_db_add_library(OUTPUT_NAME spectrum DESCS spectrum.csv ARCHITECTURES x86-64 ${GPU})

if(GPU)
  set(offload -fopenmp --offload-arch=${GPU})
else()
  set(offload -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu)
endif()
add_executable(inlined inlined.cpp)
target_link_libraries(inlined PRIVATE spectrum_lto_lib)
target_compile_options(inlined PRIVATE -O2 ${offload})
target_link_options(inlined PRIVATE -O2 ${offload})
set_target_properties(inlined PROPERTIES
  CXX_COMPILER_LAUNCHER "${DEVRT_EXECUTABLE}" CXX_LINKER_LAUNCHER "${DEVRT_EXECUTABLE}")

add_executable(loaded loaded.cpp)
target_link_libraries(loaded PRIVATE DevrtDb::loader)
# The loader looks in the subfolder `devrt` beside its caller.
foreach(database IN LISTS spectrum_DATABASES)
  cmake_path(GET database FILENAME name)
  configure_file("${database}" "devrt/${name}" COPYONLY)
endforeach()
