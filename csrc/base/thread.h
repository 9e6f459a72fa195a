/* Threads and locks, with the meaning that POSIX gives them. base/os/ has the implementations. */
#ifndef RQ_BASE_THREAD_H
#define RQ_BASE_THREAD_H

#include <stdbool.h>

#ifdef _WIN32
/* SRWLOCK, CONDITION_VARIABLE, INIT_ONCE and HANDLE are each one pointer, and start as zero. Spelling them so
 * keeps the macros of <windows.h> out of the core. */
typedef void *rq_mutex, *rq_condition, *rq_once, *rq_thread_handle;
#define RQ_MUTEX_INIT 0
#define RQ_ONCE_INIT 0
#else
#include <pthread.h>
typedef pthread_mutex_t rq_mutex;
typedef pthread_cond_t rq_condition;
typedef pthread_once_t rq_once;
typedef pthread_t rq_thread_handle;
#define RQ_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define RQ_ONCE_INIT PTHREAD_ONCE_INIT
#endif

/* Stays at its address from rq_thread_start to rq_thread_join. */
typedef struct {
  void (*run)(void *argument);
  void *argument;
  rq_thread_handle handle;
} rq_thread;

/* False if the system refuses another thread. */
bool rq_thread_start(rq_thread *thread, void (*run)(void *argument), void *argument);
void rq_thread_join(rq_thread *thread);

/* Lets another thread have this core. */
void rq_thread_yield(void);

/* Sleeps for about as short a time as the system can. */
void rq_thread_nap(void);

void rq_mutex_init(rq_mutex *mutex);
void rq_mutex_destroy(rq_mutex *mutex);
void rq_mutex_lock(rq_mutex *mutex);
void rq_mutex_unlock(rq_mutex *mutex);

void rq_condition_init(rq_condition *condition);
void rq_condition_destroy(rq_condition *condition);
void rq_condition_wait(rq_condition *condition, rq_mutex *mutex);
void rq_condition_broadcast(rq_condition *condition);

void rq_call_once(rq_once *once, void (*run)(void));

/* Registers what to call around every fork, where there is such a thing. Any of the three may be NULL. */
void rq_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

#endif
