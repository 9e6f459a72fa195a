# One checker holds every kernel against its reference. Each kernels/*.c adds its own checks to it.
file(GLOB checks CONFIGURE_DEPENDS kernels/*.c)
add_executable(check_kernels ${checks})
target_link_libraries(check_kernels PRIVATE requant)
add_test(NAME kernels COMMAND check_kernels)
