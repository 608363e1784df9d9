// Preloaded into a broker. Every sync takes 2 ms longer, as on a cloud's network disk.

#define _GNU_SOURCE
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int slowly(long call, int fd) {
  struct timespec left = {.tv_nsec = 2000000};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
  return (int)syscall(call, fd);
}

int fsync(int fd) { return slowly(SYS_fsync, fd); }

int fdatasync(int fd) { return slowly(SYS_fdatasync, fd); }
