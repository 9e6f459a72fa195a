/* Starts, asks and stops an emulator process, by means that only Linux has. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for memfd_create, pipe2 and F_SETSIG */
#include "hexagon/drivers/emulator/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os.h"
#include "base/status.h"

enum { LIFELINE_FD = RQ_DSP_SHARED_FD + 1, POLL_MILLISECONDS = 20, LOG_BYTES = 2048 };

static void close_files(const int *files, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (files[i] >= 0) close(files[i]);
}

/* Moves a file above the numbers that the child gets, so that handing one over cannot close another. */
static int lifted(int file) {
  const int copy = file < 0 ? -1 : fcntl(file, F_DUPFD_CLOEXEC, LIFELINE_FD + 1);
  close_files(&file, 1);
  return copy;
}

/* The child has a process group of its own, so that Ctrl-C at a terminal reaches only us. */
static int spawn(rq_dsp_process *process, char *const arguments[], const int files[LIFELINE_FD + 1]) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  int error = posix_spawn_file_actions_init(&actions);
  if (error) return error;
  for (int fd = 0; fd <= LIFELINE_FD && !error; fd++)
    error = posix_spawn_file_actions_adddup2(&actions, files[fd], fd);
  if (!error) error = posix_spawnattr_init(&attributes);
  if (!error) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    error = posix_spawn(&process->pid, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
  }
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/* Nothing is ever written to the lifeline. When our end of it closes, the kernel kills the child's group,
 * even one that is busy or stopped. PR_SET_PDEATHSIG would fire as soon as the starting thread ended. */
static int tie_lifeline(int read_end, pid_t group) {
  const bool failed = fcntl(read_end, F_SETOWN, -group) || fcntl(read_end, F_SETSIG, SIGKILL) ||
                      fcntl(read_end, F_SETFL, O_ASYNC);
  return failed ? errno : 0;
}

rq_status rq_dsp_start(rq_dsp_process *process, const char *qemu, const char *program) {
  rq_dsp_stop(process);
  int channel[2] = {-1, -1}, lifeline[2] = {-1, -1}, error = 0;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) || pipe2(lifeline, O_CLOEXEC))
    error = errno;
  *process = (rq_dsp_process){.parent = getpid(),
                              .channel = lifted(channel[0]),
                              .shared = lifted(memfd_create("requant-tensors", MFD_CLOEXEC)),
                              .log = lifted(memfd_create("requant-log", MFD_CLOEXEC)),
                              .lifeline = lifted(lifeline[1])};
  const int theirs[] = {lifted(channel[1]), lifted(lifeline[0])};
  if ((process->channel | process->shared | process->log | process->lifeline | theirs[0] | theirs[1]) < 0)
    error = errno;
  const int files[] = {theirs[0], process->log, process->log, process->shared, theirs[1]};
  if (!error) error = spawn(process, (char *const[]){(char *)qemu, (char *)program, NULL}, files);
  if (!error) error = tie_lifeline(theirs[1], process->pid);
  close_files(theirs, RQ_COUNT_OF(theirs));
  if (!error) return RQ_OK;
  rq_dsp_stop(process);
  return rq_fail(RQ_DEVICE_FAILED, "%s did not start: %s", qemu, strerror(error));
}

bool rq_dsp_is_running(const rq_dsp_process *process) { return process->pid && process->parent == getpid(); }

/* Leaves the process unreaped, so that its id stays ours. False if somebody else has reaped it. */
static bool peek(const rq_dsp_process *process, siginfo_t *end) {
  *end = (siginfo_t){0};
  return waitid(P_PID, (id_t)process->pid, end, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void rq_dsp_stop(rq_dsp_process *process) {
  if (!process->parent) return;
  siginfo_t end;
  if (rq_dsp_is_running(process) && peek(process, &end)) {
    kill(-process->pid, SIGKILL);
    while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR) continue;
  }
  close_files((const int[]){process->channel, process->shared, process->log, process->lifeline}, 4);
  *process = (rq_dsp_process){0};
}

/* Adds the end of what the process has written to the message, and stops it. */
static rq_status give_up(rq_dsp_process *process) {
  char text[LOG_BYTES];
  const off_t start = rq_max(lseek(process->log, 0, SEEK_END) - LOG_BYTES, 0);
  const ssize_t length = pread(process->log, text, sizeof text, start);
  if (length > 0) rq_add_message("; it wrote: %.*s", (int)length, text);
  rq_dsp_stop(process);
  return RQ_DEVICE_FAILED;
}

/* Sets the message if the process is gone. */
static bool has_ended(const rq_dsp_process *process) {
  siginfo_t end;
  if (!peek(process, &end))
    rq_set_message("the emulator died");
  else if (!end.si_pid)
    return false;
  else if (end.si_code == CLD_EXITED)
    rq_set_message("the emulator died with exit status %d", end.si_status);
  else
    rq_set_message("the emulator died of signal %d (%s)", end.si_status, strsignal(end.si_status));
  return true;
}

rq_status rq_dsp_ask(rq_dsp_process *process, const rq_dsp_request *request, double timeout,
                     const rq_nn_call *call, rq_dsp_reply *reply) {
  const double deadline = rq_now() + timeout;
  /* Once the channel is broken, poll ignores it and only passes the time until the process has ended. */
  struct pollfd channel = {.fd = process->channel, .events = POLLIN};
  if (send(channel.fd, request, sizeof *request, MSG_NOSIGNAL | MSG_DONTWAIT) != sizeof *request)
    channel.fd = -1;
  for (size_t received = 0; received < sizeof *reply;) {
    if (poll(&channel, 1, POLL_MILLISECONDS) > 0) {
      const ssize_t count =
          recv(channel.fd, (char *)reply + received, sizeof *reply - received, MSG_DONTWAIT);
      if (count > 0)
        received += (size_t)count;
      else
        channel.fd = -1;
    } else if (has_ended(process)) {
      return give_up(process);
    } else if (call->cancelled && call->cancelled(call->context)) {
      rq_dsp_stop(process);
      return rq_fail(RQ_CANCELLED, "cancelled");
    } else if (rq_now() > deadline) {
      rq_set_message("the emulator timed out: it gave no answer in %g seconds and was killed", timeout);
      return give_up(process);
    }
  }
  reply->log[sizeof reply->log - 1] = '\0';
  if (reply->magic == RQ_DSP_MAGIC) return RQ_OK;
  rq_set_message("the emulator's answer makes no sense");
  return give_up(process);
}
