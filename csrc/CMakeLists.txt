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

if(MSVC)
  message(FATAL_ERROR "requant needs gcc or clang. On Windows, put MinGW-w64's gcc on PATH; see docs/install.md.")
endif()

# A fused multiply-add rounds once where the targets round twice, so the compiler may not make its own.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla
                    -Wno-missing-field-initializers)
add_compile_definitions(_POSIX_C_SOURCE=200809L) # under MinGW this also selects the standard's printf
if(MINGW)
  add_link_options(-static) # or the compiler's own DLLs would have to be shipped too
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # On Windows gcc spills wide vectors with aligned moves, to a stack that it does not align for them.
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
endif()

set(hot $<$<CONFIG:Release>:-O3>) # for the loops that are written to be vectorized

add_library(requant STATIC)
target_include_directories(requant PUBLIC include .)

file(GLOB portable CONFIGURE_DEPENDS base/*.c hexagon/*.c hexagon/drivers/*.c hexagon/executor/*.c hexagon/lower/*.c)
file(GLOB_RECURSE nested CONFIGURE_DEPENDS quant/*.c targets/*.c ops/*.c runtime/*.c)
target_sources(requant PRIVATE ${portable} ${nested})

if(WIN32)
  target_sources(requant PRIVATE ${PROJECT_SOURCE_DIR}/base/os/windows.c ${PROJECT_SOURCE_DIR}/base/os/mingw_math.c)
else()
  find_package(Threads REQUIRED)
  target_sources(requant PRIVATE ${PROJECT_SOURCE_DIR}/base/os/posix.c)
  target_link_libraries(requant PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
endif()
if(LINUX)
  target_sources(requant PRIVATE hexagon/drivers/emulator/emulator.c hexagon/drivers/emulator/process.c)
else()
  target_sources(requant PRIVATE hexagon/drivers/emulator/absent.c)
endif()
include(kernels/kernels.cmake)
include(hexagon/executor/executor.cmake)

if(RQ_PYTHON)
  # scikit-build-core leaves the component empty for a free-threaded Python, which has no stable ABI.
  set(SKBUILD_SABI_COMPONENT Development.SABIModule CACHE STRING "Empty to build for one version of Python")
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
  if(SKBUILD_SABI_COMPONENT)
    set(stable_abi USE_SABI 3.11)
  endif()
  file(GLOB binding CONFIGURE_DEPENDS binding/*.c)
  python_add_library(_core MODULE WITH_SOABI ${stable_abi} ${binding})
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
