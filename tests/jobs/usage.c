#include "jobs/usage.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/units.h"
#include "support/ranks.h"

/* The number behind the first line that starts with the label; 0 if there is none. */
static size_t read_field(const char *path, const char *label)
{
    FILE *file = fopen(path, "r");
    char line[256];
    size_t value = 0;

    if (!file)
        return 0;
    while (!value && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            value = strtoull(line + strlen(label), NULL, 10);
    fclose(file);
    return value;
}

static size_t read_status(const char *label)
{
    size_t value = read_field("/proc/self/status", label);

    rank_check(value, "/proc/self/status lacks %s", label);
    return value;
}

static struct rusage own_usage(void)
{
    struct rusage used;

    rank_check(getrusage(RUSAGE_SELF, &used) == 0, "getrusage has failed");
    return used;
}

int usage_threads(void)
{
    return (int)read_status("Threads:");
}

int usage_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = -1; /* the folder's own is left out */

    rank_check(folder, "cannot list the descriptors");
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int64_t usage_cpu_ns(void)
{
    struct rusage used = own_usage();

    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECOND_NS +
           (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * MICROSECOND_NS;
}

size_t usage_resident_bytes(void)
{
    return read_status("VmRSS:") * KIB;
}

size_t usage_peak_bytes(void)
{
    return (size_t)own_usage().ru_maxrss * KIB;
}

size_t usage_available_bytes(void)
{
    size_t machine = read_field("/proc/meminfo", "MemAvailable:") * KIB;
    size_t limit = read_field("/sys/fs/cgroup/memory.max", "");
    size_t held = read_field("/sys/fs/cgroup/memory.stat", "anon ");

    return limit ? MIN(machine, limit - MIN(held, limit)) : machine;
}
