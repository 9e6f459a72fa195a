/* base/os.h and base/thread.h for Linux, macOS and other POSIX systems. */
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "base/numbers.h"
#include "base/os.h"
#include "base/status.h"
#include "base/thread.h"

double rq_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void *rq_os_alloc(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, RQ_ALIGNMENT, bytes) ? NULL : memory;
}

void rq_os_free(void *memory) { free(memory); }

void *rq_library_open(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) rq_add_message("%s", dlerror());
  return library;
}

void *rq_library_symbol(void *library, const char *name) { return dlsym(library, name); }
void rq_library_close(void *library) { dlclose(library); }

static void *enter_thread(void *argument) {
  const rq_thread *thread = argument;
  thread->run(thread->argument);
  return NULL;
}

bool rq_thread_start(rq_thread *thread, void (*run)(void *argument), void *argument) {
  *thread = (rq_thread){.run = run, .argument = argument};
  return pthread_create(&thread->handle, NULL, enter_thread, thread) == 0;
}

void rq_thread_join(rq_thread *thread) { pthread_join(thread->handle, NULL); }
void rq_thread_yield(void) { sched_yield(); }
void rq_thread_nap(void) { nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL); }

void rq_mutex_init(rq_mutex *mutex) { pthread_mutex_init(mutex, NULL); }
void rq_mutex_destroy(rq_mutex *mutex) { pthread_mutex_destroy(mutex); }
void rq_mutex_lock(rq_mutex *mutex) { pthread_mutex_lock(mutex); }
void rq_mutex_unlock(rq_mutex *mutex) { pthread_mutex_unlock(mutex); }

void rq_condition_init(rq_condition *condition) { pthread_cond_init(condition, NULL); }
void rq_condition_destroy(rq_condition *condition) { pthread_cond_destroy(condition); }
void rq_condition_wait(rq_condition *condition, rq_mutex *mutex) { pthread_cond_wait(condition, mutex); }
void rq_condition_broadcast(rq_condition *condition) { pthread_cond_broadcast(condition); }

void rq_call_once(rq_once *once, void (*run)(void)) { pthread_once(once, run); }

void rq_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  pthread_atfork(before, in_parent, in_child);
}
