# Adds the kernels to the library. An instruction set's flags reach its own folder and nothing else.
# RQ_<folder>_FLAGS adds more, there and in the folders of its extensions, <folder>_*.
function(rq_add_kernels folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}/*.c)
  target_sources(requant PRIVATE ${sources})
  string(REGEX MATCH "^[^_]+" family ${folder})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN};${RQ_${family}_FLAGS}")
endfunction()

rq_add_kernels(.)
rq_add_kernels(ref)
foreach(folder conv conv/depthwise conv/float conv/integer)
  rq_add_kernels(${folder} ${hot})
endforeach()
rq_add_kernels(scalar ${hot})

# Ask the compiler, since CMAKE_SYSTEM_PROCESSOR names the host when one Mac builds for the other kind.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" RQ_FOR_X86_64)
check_symbol_exists(__aarch64__ "" RQ_FOR_ARM64)
if(RQ_FOR_X86_64)
  rq_add_kernels(avx2 ${hot} -mavx2 -mfma)
  rq_add_kernels(avxvnni ${hot} -mavx2 -mfma -mavxvnni)
  set(avx512 -mavx2 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  rq_add_kernels(avx512 ${hot} ${avx512})
  rq_add_kernels(avx512_vnni ${hot} ${avx512} -mavx512vnni)
elseif(RQ_FOR_ARM64)
  rq_add_kernels(neon ${hot})
  if(NOT APPLE) # whose baseline has dot products
    set(dot_products -march=armv8.2-a+dotprod)
  endif()
  rq_add_kernels(neon_dot ${hot} ${dot_products})
endif()
