# Each NAME_fuzz.c is one libFuzzer program. This is a project of its own, since all of it needs clang.
cmake_minimum_required(VERSION 3.18)
project(moonloop_fuzz LANGUAGES C)

set(sanitizers -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -g -O1)
add_compile_definitions(_GNU_SOURCE)
add_subdirectory(../.. moonloop EXCLUDE_FROM_ALL)

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(file IN LISTS targets)
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE moonloop_runtime)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer,address,undefined)
endforeach()
target_link_options(kubeconfig_fuzz PRIVATE -Wl,--wrap=open)
