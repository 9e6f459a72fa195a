# One checker holds every kernel against its reference. Each kernels/*.c adds its own checks to it.
file(GLOB checks CONFIGURE_DEPENDS kernels/*.c)
add_executable(check_kernels ${checks})
target_link_libraries(check_kernels PRIVATE requant)
add_test(NAME kernels COMMAND check_kernels)

add_executable(check_spans spans.c)
target_link_libraries(check_spans PRIVATE requant)
add_test(NAME spans COMMAND check_spans)

# A program that was written against the released header still builds, and gives what it gave.
add_executable(released_dense ../released/0.1.0/dense.c)
target_link_libraries(released_dense PRIVATE requant)
add_test(NAME released_example COMMAND released_dense)
set_tests_properties(released_example PROPERTIES PASS_REGULAR_EXPRESSION "^14 -12\n$")

# The two options below serve check_other_cpus.
option(RQ_KERNELS_ONLY "Leave out of the library all that the kernel checker does not need" OFF)
if(RQ_KERNELS_ONLY)
  get_target_property(sources requant SOURCES)
  list(FILTER sources INCLUDE REGEX "/csrc/(base|quant|kernels)/")
  set_target_properties(requant PROPERTIES SOURCES "${sources}")
endif()

option(RQ_EMULATE_AVX512 "Build the AVX-512 and AVX-VNNI kernels from AVX2 instructions, and always choose them" OFF)
if(RQ_EMULATE_AVX512)
  file(GLOB extras CONFIGURE_DEPENDS simde/extra/*.h)
  list(TRANSFORM extras REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN extras "" includes)
  file(CONFIGURE OUTPUT simde_extra.h CONTENT "${includes}")
  file(GLOB avx512 CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/avx[5v]*/*.c)
  set(flags -O1 -mavx2 -mfma -Wno-psabi -Wno-shadow -isystem${CMAKE_CURRENT_SOURCE_DIR}/simde -I${CMAKE_CURRENT_BINARY_DIR})
  set_source_files_properties(${avx512} TARGET_DIRECTORY requant PROPERTIES COMPILE_OPTIONS "${flags}")
  set_source_files_properties(${PROJECT_SOURCE_DIR}/base/cpu.c TARGET_DIRECTORY requant
                              PROPERTIES COMPILE_OPTIONS "-D__builtin_cpu_supports(feature)=1;-isystem${CMAKE_CURRENT_SOURCE_DIR}/simde")
endif()

# These link only with clang and -fsanitize=fuzzer-no-link, so they are built only when named.
foreach(subject graph executor)
  add_executable(fuzz_${subject} EXCLUDE_FROM_ALL fuzz/${subject}.c fuzz/script.c)
  target_link_libraries(fuzz_${subject} PRIVATE requant)
  target_link_options(fuzz_${subject} PRIVATE -fsanitize=fuzzer)
endforeach()
