# The executor's loops are written to be vectorized.
file(GLOB executor CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(requant PRIVATE kernels/hvx/scalar.c)
set_source_files_properties(${executor} kernels/hvx/scalar.c PROPERTIES COMPILE_OPTIONS ${hot})

if(RQ_PYTHON AND NOT SKBUILD_STATE STREQUAL "wheel")
  # For the tests alone: the executor as a library with the interface of Qualcomm's. It goes beside the
  # extension, in a folder of its own so that nothing takes it for a Python module.
  add_library(hexagon_interface MODULE ../tests/c/hexagon/stand_in_library.c)
  target_link_libraries(hexagon_interface PRIVATE requant)
  set_target_properties(hexagon_interface PROPERTIES LIBRARY_OUTPUT_DIRECTORY _dsp_stand_in)
  cmake_language(DEFER CALL add_dependencies _core hexagon_interface)
  install(TARGETS hexagon_interface DESTINATION requant/_native/_dsp_stand_in)
endif()

if(RQ_PYTHON)
  # The emulator's program is built on the user's machine, from these.
  install(DIRECTORY base include quant kernels DESTINATION requant/_native/_dsp_sources
          FILES_MATCHING PATTERN *.h PATTERN memory.c PATTERN spans.c REGEX "/hvx/.*\\.c$"
          REGEX "/kernels/(avx[^/]*|neon[^/]*|ref|scalar)$" EXCLUDE)
  install(DIRECTORY hexagon/dsp hexagon/executor DESTINATION requant/_native/_dsp_sources/hexagon PATTERN *.cmake EXCLUDE)
  install(FILES hexagon/driver.h hexagon/nn.c hexagon/nn.h DESTINATION requant/_native/_dsp_sources/hexagon)
endif()
