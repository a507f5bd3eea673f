# find_package(DevrtDb) gives the function devrt_db_add_library, and the loader as DevrtDb::loader.
# docs/kernel-databases.md describes both.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(DevrtDb_FOUND FALSE)
  set(DevrtDb_NOT_FOUND_MESSAGE "DevrtDb needs CMake 3.20 or later")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# When cross-compiling, this package may be the target machine's. Its devrt would not run here, so
# the search is then of the build machine alone.
if(NOT CMAKE_CROSSCOMPILING)
  find_program(DEVRT_EXECUTABLE devrt NO_DEFAULT_PATH
    PATHS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../../../../bin")
endif()
find_program(DEVRT_EXECUTABLE devrt NO_CMAKE_FIND_ROOT_PATH NO_PACKAGE_ROOT_PATH NO_CMAKE_PATH
  NO_CMAKE_ENVIRONMENT_PATH DOC "The devrt that runs on the build machine")

find_path(DEVRT_DB_INCLUDE_DIR devrt_db.h NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  PATHS "${CMAKE_CURRENT_LIST_DIR}/../../../include" "${CMAKE_CURRENT_LIST_DIR}/../../../../include")
if(NOT TARGET DevrtDb::loader AND DEVRT_DB_INCLUDE_DIR)
  get_filename_component(_devrt_db_library "${CMAKE_CURRENT_LIST_DIR}/../../libdevrt_db.so.0" ABSOLUTE)
  add_library(DevrtDb::loader SHARED IMPORTED)
  set_target_properties(DevrtDb::loader PROPERTIES
    IMPORTED_LOCATION "${_devrt_db_library}"
    IMPORTED_SONAME libdevrt_db.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${DEVRT_DB_INCLUDE_DIR}")
  unset(_devrt_db_library)
endif()

# Sets `result` to the strings of one array in a JSON report.
function(_devrt_db_array result report name)
  string(JSON array GET "${report}" ${name})
  string(JSON count LENGTH "${array}")
  set(items)
  foreach(number RANGE 1 ${count})
    math(EXPR index "${number} - 1")
    string(JSON item GET "${array}" ${index})
    list(APPEND items "${item}")
  endforeach()
  set(${result} "${items}" PARENT_SCOPE)
endfunction()

function(devrt_db_add_library)
  cmake_parse_arguments(PARSE_ARGV 0 ARG "" "SRC_DIR;OUTPUT_DIR;OUTPUT_NAME;DESCS" "ARCHITECTURES;EMIT")
  if(ARG_UNPARSED_ARGUMENTS OR NOT DEFINED ARG_OUTPUT_NAME OR NOT DEFINED ARG_DESCS)
    message(FATAL_ERROR "usage: devrt_db_add_library(OUTPUT_NAME name DESCS file.csv "
      "[SRC_DIR folder] [OUTPUT_DIR folder] [ARCHITECTURES targets...] [EMIT forms...])")
  elseif(NOT DEVRT_EXECUTABLE)
    message(FATAL_ERROR "devrt was not found on the build machine: set DEVRT_EXECUTABLE")
  endif()

  get_filename_component(table "${ARG_DESCS}" ABSOLUTE)
  cmake_path(APPEND CMAKE_CURRENT_BINARY_DIR "${ARG_OUTPUT_DIR}" "${ARG_OUTPUT_NAME}_artifacts"
    OUTPUT_VARIABLE out)
  set(options)
  if(DEFINED ARG_SRC_DIR)
    get_filename_component(sources "${ARG_SRC_DIR}" ABSOLUTE)
    list(APPEND options "--manifest=${sources}")
  endif()
  if(NOT DEFINED ARG_ARCHITECTURES)
    set(ARG_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES})
  endif()
  list(TRANSFORM ARG_ARCHITECTURES PREPEND "--arch=")
  list(TRANSFORM ARG_EMIT PREPEND "--emit=")
  # The kernels must come from the tools that will link them.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND NOT CMAKE_CXX_COMPILER_ARG1
     AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 19)
    list(APPEND options "--clang=${CMAKE_CXX_COMPILER}")
  elseif(CMAKE_CXX_COMPILER_ARG1 MATCHES "([^ ]*clang[^ ]*)")
    list(APPEND options "--clang=${CMAKE_MATCH_1}")
  endif()
  if(CUDAToolkit_ROOT)
    list(APPEND options "--cuda-path=${CUDAToolkit_ROOT}")
  elseif(CMAKE_CUDA_COMPILER_TOOLKIT_ROOT AND EXISTS "${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/nvvm")
    list(APPEND options "--cuda-path=${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}")
  endif()

  # It runs at every configuration, and compiles only what has changed.
  message(STATUS "Building the kernels of ${ARG_OUTPUT_NAME}")
  execute_process(
    COMMAND "${DEVRT_EXECUTABLE}" db build "${out}" "${table}" --format=json
            ${options} ${ARG_ARCHITECTURES} ${ARG_EMIT}
    OUTPUT_VARIABLE report RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "devrt could not build the kernels of ${ARG_OUTPUT_NAME} (${status})")
  endif()
  _devrt_db_array(inputs "${report}" inputs)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} "${DEVRT_EXECUTABLE}")

  _devrt_db_array(files "${report}" files)
  list(TRANSFORM files PREPEND "${out}/")
  foreach(kind bc fatbin db)
    set(${kind} ${files})
    list(FILTER ${kind} INCLUDE REGEX "\\.${kind}$")
  endforeach()
  set(library ${ARG_OUTPUT_NAME}_lto_lib)
  add_library(${library} INTERFACE)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${out}>")
  # devrt takes the bitcode off a clang link's line, and nvcc's device link takes the fatbins.
  set(is_clang "$<OR:$<LINK_LANG_AND_ID:CXX,Clang>,$<LINK_LANG_AND_ID:C,Clang>>")
  target_link_libraries(${library} INTERFACE "$<BUILD_INTERFACE:$<${is_clang}:${bc}>>")
  target_link_options(${library} INTERFACE "$<BUILD_INTERFACE:$<DEVICE_LINK:${fatbin}>>")
  set_property(TARGET ${library} PROPERTY INTERFACE_LINK_DEPENDS "$<BUILD_INTERFACE:${bc};${fatbin}>")
  set(${ARG_OUTPUT_NAME}_DATABASES "${db}" PARENT_SCOPE)
endfunction()

cmake_policy(POP)
