/* Preloaded into a command, to make one of its calls to the system go wrong.
 *
 * FAULT_CALLS names the functions that are counted, and FAULT_AT the call, from 1, at which
 * FAULT_ACTION happens: `kill`, `interrupt`, `wait` for the end of standard input, or an errno.
 * "fault" on standard output says that the call was reached. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int fails(const char *function) {
    static atomic_int calls;
    if (!strstr(getenv("FAULT_CALLS"), function) || ++calls != atoi(getenv("FAULT_AT"))) return 0;
    const char *action = getenv("FAULT_ACTION");
    char byte;
    REAL(write)(1, "fault\n", 6);
    if (!strcmp(action, "kill")) {
        raise(SIGKILL);
    } else if (!strcmp(action, "interrupt")) {
        raise(SIGINT);
        usleep(10000); /* The thread that cleans up gets its turn before this call. */
    } else if (!strcmp(action, "wait")) {
        while (read(0, &byte, 1) > 0) {}
    } else {
        errno = atoi(action);
        return 1;
    }
    return 0;
}

int rename(const char *from, const char *to) { return fails("rename") ? -1 : REAL(rename)(from, to); }
int unlink(const char *path) { return fails("unlink") ? -1 : REAL(unlink)(path); }
int fsync(int file) { return fails("fsync") ? -1 : REAL(fsync)(file); }
int flock(int file, int operation) { return fails("flock") ? -1 : REAL(flock)(file, operation); }

ssize_t write(int file, const void *bytes, size_t count) {
    return file > 2 && fails("write") ? -1 : REAL(write)(file, bytes, count);
}
