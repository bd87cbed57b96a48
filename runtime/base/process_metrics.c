#include "moonloop/base/process_metrics.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "moonloop/base/clock.h"
#include "moonloop/base/metrics.h"

/* Fields of /proc/self/stat, as proc(5) numbers them. */
enum { AFTER_NAME = 3, THREADS = 20, START_TICKS = 22, VIRTUAL_BYTES, RESIDENT_PAGES, FIELDS };

static void set(const char *name, const char *help, double value)
{
    ml_metric_set(ml_metric_get(ML_GAUGE, name, help, NULL), value);
}

static bool read_stat(double fields[FIELDS])
{
    char line[1024];
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return false;
    /* The program's name comes before, in brackets, and may hold anything. */
    const char *at = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    for (int i = AFTER_NAME; i < FIELDS && at && (at = strchr(at + 1, ' ')); i++)
        fields[i] = strtod(at, NULL);
    return at != NULL;
}

/* Worked out once: a value that wobbled would look like restarts. */
static double start_time(double ticks)
{
    static _Atomic double known;
    if (known == 0)
        known = ml_machine_time(CLOCK_REALTIME) - ml_machine_time(CLOCK_BOOTTIME) +
                ticks / (double)sysconf(_SC_CLK_TCK);
    return known;
}

static void count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    int count = -1; /* for the folder's own */
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    set("process_open_fds", "Open file descriptors.", count);
}

static void set_limit(const char *name, const char *help, int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        set(name, help, (double)limit.rlim_cur);
}

void ml_process_metrics_update(void)
{
    ml_metric_set(
        ml_metric_get(ML_COUNTER, "process_cpu_seconds_total", "User and system CPU time.", NULL),
        ml_machine_time(CLOCK_PROCESS_CPUTIME_ID));
    set_limit("process_max_fds", "The limit on open file descriptors.", RLIMIT_NOFILE);
    set_limit("process_virtual_memory_max_bytes", "The limit on virtual memory.", RLIMIT_AS);
    count_descriptors();
    double fields[FIELDS];
    if (!read_stat(fields))
        return;
    set("process_resident_memory_bytes", "Resident memory.",
        fields[RESIDENT_PAGES] * (double)sysconf(_SC_PAGESIZE));
    set("process_virtual_memory_bytes", "Virtual memory.", fields[VIRTUAL_BYTES]);
    set("process_threads", "Threads.", fields[THREADS]);
    set("process_start_time_seconds", "Unix time of the start.", start_time(fields[START_TICKS]));
}
