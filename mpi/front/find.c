#include "find.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOKUP_FAILURE_STATUS = 127
};

/* A soname stands for an ABI. MPICH's has two, and Intel MPI and MVAPICH share it. */
static const struct {
    const char *soname, *build;
} abis[] = {
    {"libmpi.so.40", "openmpi"},
    {"libmpich.so.12", "mpich"},
    {"libmpi.so.12", "mpich"},
};

static const char *file_of(const void *address)
{
    Dl_info about;

    return address && dladdr(address, &about) ? about.dli_fname : NULL;
}

static void *open_loaded(const char *file)
{
    return file && *file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* Looks in a loaded library and those that it needs, but takes nothing from the front itself. */
static void *look_in(const char *file, const char *symbol)
{
    void *library = open_loaded(file);
    void *address = library ? dlsym(library, symbol) : NULL;

    if (library)
        dlclose(library);
    return file_of(address) == file_of(abis) ? NULL : address;
}

typedef struct pick {
    int skips;
    char file[PATH_MAX];
} pick;

static int pick_file(struct dl_phdr_info *loaded, __attribute__((unused)) size_t size, void *out)
{
    pick *wanted = out;

    if (wanted->skips--)
        return 0;
    snprintf(wanted->file, sizeof wanted->file, "%s", loaded->dlpi_name);
    return 1;
}

/* In the order in which the caller would have found it without the preload. What Python loads is
 * not in the global scope, and after a tail call the caller is not known. */
static void *look_everywhere(const void *caller, const char *symbol)
{
    void *address = dlsym(RTLD_NEXT, symbol);

    if (!address)
        address = look_in(file_of(caller), symbol);
    /* One file a pass, as dlopen within dl_iterate_phdr can deadlock. */
    for (int index = 0; !address; index++) {
        pick next = {.skips = index};

        if (!dl_iterate_phdr(pick_file, &next))
            break;
        address = look_in(next.file, symbol);
    }
    return address;
}

static void *find_mpi(const void *caller)
{
    void *init = look_everywhere(caller, "PMPI_Init");

    /* The stubs that serial builds of some solvers bring have no PMPI. */
    return open_loaded(file_of(init ? init : look_everywhere(caller, "MPI_Init")));
}

/* With its last slash; empty if it is not known. */
static char front_folder[PATH_MAX];

/* The preload's path may be relative, and the program may change its folder before it calls MPI.
 * Another library's constructor may call MPI before this has run. */
__attribute__((constructor)) static void locate_front(void)
{
    char path[PATH_MAX];

    if (!*front_folder && realpath(file_of(abis), path))
        memcpy(front_folder, path, (size_t)(strrchr(path, '/') + 1 - path));
}

static void *open_build(const char *soname, const char *name)
{
    char path[PATH_MAX + NAME_MAX];

    locate_front();
    snprintf(path, sizeof path, "%slibplait-mpi-%s.so", front_folder, name);

    /* The build names no MPI, so it must find this one in the global scope. */
    void *build = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL)
                      ? dlopen(path, RTLD_NOW | RTLD_LOCAL)
                      : NULL;
    if (!build)
        fprintf(stderr, "plait warn: all calls are left to MPI, as the build for %s fails: %s\n",
                soname, dlerror());
    return build;
}

static void *find_build(void *mpi)
{
    void *init = dlsym(mpi, "MPI_Init");

    for (size_t i = 0; i < sizeof abis / sizeof *abis; i++) {
        if (init && look_in(abis[i].soname, "MPI_Init") == init)
            return open_build(abis[i].soname, abis[i].build);
    }
    fprintf(stderr, "plait warn: all calls are left to MPI, as %s is neither Open MPI nor MPICH\n",
            init ? file_of(init) : "this one");
    return NULL;
}

void *find_function(const char *name, const void *caller, void *fallback)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *mpi, *build;

    pthread_mutex_lock(&lock);
    if (!mpi && (mpi = find_mpi(caller)))
        build = find_build(mpi);

    void *function = build ? dlsym(build, name) : NULL;
    if (!function && mpi)
        function = dlsym(mpi, name);
    pthread_mutex_unlock(&lock);
    if (function || fallback)
        return function ? function : fallback;
    /* As the dynamic linker would. Few programs look at what an MPI function returns. */
    fprintf(stderr, "plait error: the program called %s, but has loaded no MPI with it\n", name);
    _exit(LOOKUP_FAILURE_STATUS);
}
