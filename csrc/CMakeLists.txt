# The C core. On its own this builds the library; pyproject.toml asks for the Python extension.
cmake_minimum_required(VERSION 3.26)
project(requant LANGUAGES C)

option(RQ_PYTHON "Build the Python extension" OFF)
option(RQ_TESTS "Build the C tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
find_package(Threads REQUIRED)

# A fused multiply-add rounds once where the targets round twice, so the compiler may not make its own.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla
                    -Wno-missing-field-initializers)
add_compile_definitions(_POSIX_C_SOURCE=200809L)

set(hot $<$<CONFIG:Release>:-O3>) # for the loops that are written to be vectorized

add_library(requant STATIC)
target_include_directories(requant PUBLIC include .)
target_link_libraries(requant PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

file(GLOB_RECURSE portable CONFIGURE_DEPENDS base/*.c quant/*.c targets/*.c ops/*.c runtime/*.c)
file(GLOB hexagon CONFIGURE_DEPENDS hexagon/*.c hexagon/drivers/*.c hexagon/executor/*.c hexagon/lower/*.c)
target_sources(requant PRIVATE ${portable} ${hexagon})
include(kernels/kernels.cmake)
include(hexagon/executor/executor.cmake)

if(RQ_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule NumPy)
  file(GLOB binding CONFIGURE_DEPENDS binding/*.c)
  python_add_library(_core MODULE WITH_SOABI USE_SABI 3.11 ${binding})
  target_link_libraries(_core PRIVATE requant Python::NumPy)
  install(TARGETS _core DESTINATION requant/_native)
else()
  install(TARGETS requant)
  install(DIRECTORY include/requant TYPE INCLUDE)
endif()

if(RQ_TESTS)
  enable_testing()
  add_subdirectory(../tests/c tests)
endif()
