/* As much of <assert.h> as the DSP has. There is nowhere to print, so a failed assertion traps. Like the
 * standard header, this one has no guard: each inclusion follows NDEBUG anew. */
#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : __builtin_trap())
#endif

#define static_assert _Static_assert
