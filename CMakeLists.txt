# For a CMake project that takes libedge by FetchContent or add_subdirectory(). The build itself is
# meson's: this runs it, and gives the target libedge::libedge, which is the static library unless
# BUILD_SHARED_LIBS is on.
cmake_minimum_required(VERSION 3.14)
project(libedge C)

set(LIBEDGE_OPTIONS "" CACHE STRING "A list of options for meson setup, such as -Dbrotli=disabled")
find_program(LIBEDGE_MESON meson)
find_package(PkgConfig REQUIRED)
if(NOT LIBEDGE_MESON)
  message(FATAL_ERROR "libedge is built with meson, ninja and re2c; see its docs/reference/building.md")
endif()

set(folder "${CMAKE_CURRENT_BINARY_DIR}/meson")
if(CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
  set(options --buildtype=minsize)
else()
  set(options "")
endif()
list(APPEND options -Dtests=false -Dexamples=false ${LIBEDGE_OPTIONS})

# meson would keep an option that is no longer given, so a change of options starts afresh.
if(NOT EXISTS "${folder}/build.ninja" OR NOT "${options}" STREQUAL "${LIBEDGE_CONFIGURED_WITH}")
  file(REMOVE_RECURSE "${folder}")
  # This keeps the bundled libraries in the user's cache. Where it can't run, meson downloads them.
  execute_process(COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/fetch-sources" OUTPUT_QUIET ERROR_QUIET)
  if(CMAKE_CROSSCOMPILING AND NOT "${options}" MATCHES "--cross-file")
    message(FATAL_ERROR "For a cross build of libedge, put --cross-file=FILE in LIBEDGE_OPTIONS")
  elseif(NOT CMAKE_CROSSCOMPILING)
    string(JOIN " " compiler ${CMAKE_C_COMPILER_LAUNCHER} "\"${CMAKE_C_COMPILER}\"")
    set(compiler "CC=${compiler}")
  endif()
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env ${compiler}
            "${LIBEDGE_MESON}" setup "${folder}" "${CMAKE_CURRENT_SOURCE_DIR}" ${options}
    RESULT_VARIABLE failure OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(failure)
    message(FATAL_ERROR "meson couldn't set libedge up:\n${output}")
  endif()
  set(LIBEDGE_CONFIGURED_WITH "${options}" CACHE INTERNAL "")
endif()

if(BUILD_SHARED_LIBS)
  set(kind shared_library)
  set(library "${folder}/lib/libedge${CMAKE_IMPORT_LIBRARY_SUFFIX}")
  if(NOT WIN32)
    set(library "${folder}/lib/libedge${CMAKE_SHARED_LIBRARY_SUFFIX}")
  endif()
  set(needed "")
else()
  set(kind static_library)
  set(library "${folder}/lib/libedge.a")
  execute_process(
    COMMAND "${PKG_CONFIG_EXECUTABLE}" --static --libs "${folder}/meson-private/libedge.pc"
    OUTPUT_VARIABLE needed OUTPUT_STRIP_TRAILING_WHITESPACE)
  separate_arguments(needed UNIX_COMMAND "${needed}")
  list(REMOVE_ITEM needed -ledge)
endif()

add_custom_target(libedge_build
  COMMAND "${LIBEDGE_MESON}" compile -C "${folder}" "edge:${kind}"
  BYPRODUCTS "${library}" USES_TERMINAL)
add_library(libedge INTERFACE)
add_library(libedge::libedge ALIAS libedge)
add_dependencies(libedge libedge_build)
target_include_directories(libedge INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
target_link_libraries(libedge INTERFACE "${library}" ${needed})
