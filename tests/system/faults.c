// Preloaded into a broker. While a file of that name is in the directory FAULTS:
//
//   full       every write to a file fails with ENOSPC
//   broken     every write to a file fails with EIO
//   unsyncable every sync of a file fails with EIO
//   low        the disk reports no free space
//   ahead      the wall clock is an hour ahead
//   behind     the wall clock is an hour behind
//   busy       the core thread does not begin its next turn

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int has(const char* fault) {
  const int before = errno;
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("FAULTS"), fault);
  const int found = access(path, F_OK) == 0;
  errno = before;
  return found;
}

static int fail_with(int error) {
  errno = error;
  return -1;
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t position) {
  if (has("full")) return fail_with(ENOSPC);
  return has("broken") ? fail_with(EIO) : REAL(pwrite)(fd, bytes, size, position);
}

int fdatasync(int fd) { return has("unsyncable") ? fail_with(EIO) : REAL(fdatasync)(fd); }

int fstatvfs(int fd, struct statvfs* status) {
  const int result = REAL(fstatvfs)(fd, status);
  if (has("low")) status->f_bavail = 0;
  return result;
}

int epoll_wait(int fd, struct epoll_event* events, int events_max, int timeout) {
  while (gettid() == getpid() && has("busy")) usleep(10000);
  return REAL(epoll_wait)(fd, events, events_max, timeout);
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = REAL(clock_gettime)(clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += 3600 * (has("ahead") - has("behind"));
  return result;
}
