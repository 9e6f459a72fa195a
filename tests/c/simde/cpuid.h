/* Stands in for <cpuid.h>, and reports every feature. */
#define __get_cpuid_count(leaf, subleaf, a, b, c, d) (*(a) = *(b) = *(c) = *(d) = ~0U, 1)
