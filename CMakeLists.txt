cmake_minimum_required(VERSION 3.18)
project(moonloop VERSION 0.2.0 LANGUAGES C)

option(MOONLOOP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MOONLOOP_TESTS "Build the C unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Werror)
add_compile_definitions(_GNU_SOURCE MOONLOOP_VERSION="${PROJECT_VERSION}")
if(MOONLOOP_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# libcurl comes first, so that one in CMAKE_PREFIX_PATH is linked, and not the system's.
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET
  libcurl>=7.87 libcrypto>=3 libuv luajit yaml-0.1 expat libmicrohttpd gnutls)
find_library(CJSON_LIBRARY lua5.1-cjson REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  runtime/base/*.c runtime/net/*.c runtime/kube/*.c runtime/engine/*.c runtime/lua/*.c)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS scripts/*.lua runtime/*.lua runtime/cli/templates/*
  runtime/ui/*)
list(REMOVE_DUPLICATES scripts)
include(cmake/embed.cmake)
moonloop_embed(${PROJECT_BINARY_DIR}/embedded.c ${scripts})

add_library(moonloop_runtime STATIC ${sources} ${PROJECT_BINARY_DIR}/embedded.c)
target_include_directories(moonloop_runtime PUBLIC include)
target_link_libraries(moonloop_runtime PUBLIC PkgConfig::DEPS ${CJSON_LIBRARY} Threads::Threads m)

add_executable(moonloop runtime/cli/main.c)
target_link_libraries(moonloop PRIVATE moonloop_runtime)
include(cmake/install.cmake)

if(MOONLOOP_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
