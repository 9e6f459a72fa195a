/* base/os.h and base/thread.h for Windows. */
#include <malloc.h>
#include <process.h>
#include <windows.h>

#include "base/numbers.h"
#include "base/os.h"
#include "base/status.h"
#include "base/thread.h"

enum { MAX_PATH_UNITS = 32768 }; /* the system's own limit, in UTF-16 */

double rq_now(void) {
  LARGE_INTEGER ticks, ticks_per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&ticks_per_second);
  return (double)ticks.QuadPart / (double)ticks_per_second.QuadPart;
}

void *rq_os_alloc(size_t bytes) { return _aligned_malloc(bytes, RQ_ALIGNMENT); }
void rq_os_free(void *memory) { _aligned_free(memory); }

void *rq_library_open(const char *path) {
  wchar_t wide[MAX_PATH_UNITS];
  const bool converted = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, MAX_PATH_UNITS);
  HMODULE library = converted ? LoadLibraryW(wide) : NULL;
  if (!library) rq_add_message("%s: Windows error %lu", path, GetLastError());
  return library;
}

void *rq_library_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }
void rq_library_close(void *library) { FreeLibrary(library); }

static unsigned __stdcall enter_thread(void *argument) {
  const rq_thread *thread = argument;
  thread->run(thread->argument);
  return 0;
}

bool rq_thread_start(rq_thread *thread, void (*run)(void *argument), void *argument) {
  *thread = (rq_thread){.run = run, .argument = argument};
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): this is how the C library returns a handle */
  thread->handle = (HANDLE)_beginthreadex(NULL, 0, enter_thread, thread, 0, NULL);
  return thread->handle != NULL;
}

void rq_thread_join(rq_thread *thread) {
  WaitForSingleObject(thread->handle, INFINITE);
  CloseHandle(thread->handle);
}

void rq_thread_yield(void) { SwitchToThread(); }

/* Sleep(1) can take a whole tick of the scheduler, 16 ms, which is longer than most batches. */
void rq_thread_nap(void) { Sleep(0); }

void rq_mutex_init(rq_mutex *mutex) { InitializeSRWLock((SRWLOCK *)mutex); }
void rq_mutex_destroy(rq_mutex *mutex) { (void)mutex; }
void rq_mutex_lock(rq_mutex *mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }
void rq_mutex_unlock(rq_mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }

void rq_condition_init(rq_condition *condition) {
  InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}
void rq_condition_destroy(rq_condition *condition) { (void)condition; }
void rq_condition_broadcast(rq_condition *condition) {
  WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void rq_condition_wait(rq_condition *condition, rq_mutex *mutex) {
  SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void rq_call_once(rq_once *once, void (*run)(void)) {
  BOOL is_first;
  InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_first, NULL); /* waits while another thread is in `run` */
  if (!is_first) return;
  run();
  InitOnceComplete((INIT_ONCE *)once, 0, NULL);
}

void rq_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)before, (void)in_parent, (void)in_child;
}
