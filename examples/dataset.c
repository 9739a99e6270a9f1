#include "dataset.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <zlib.h>

/* An IDX file holds this plus its number of dimensions, the size of each, and then the bytes. */
enum {
    IDX_MAGIC = 0x800
};

typedef struct idx_file {
    char path[PATH_MAX];
    gzFile stream;
    char *error;
} idx_file;

__attribute__((format(printf, 2, 3))) static void idx_complain(idx_file *file, const char *format,
                                                               ...)
{
    int length = snprintf(file->error, DATASET_ERROR_SIZE, "%.800s: ", file->path);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(file->error + length, DATASET_ERROR_SIZE - length, format, arguments);
    va_end(arguments);
}

#define idx_fail(...) (idx_complain(__VA_ARGS__), false)

/* Copies of MNIST differ in the mark before "idx". The usual name comes last, for the error. */
static bool idx_open(idx_file *file, const char *folder, const char *part, int dimensions)
{
    for (int spelling = 0; spelling < 4; spelling++) {
        struct stat status;

        snprintf(file->path, sizeof file->path, "%s/%s-%s%cidx%d-ubyte%s", folder, part,
                 dimensions == 1 ? "labels" : "images", spelling < 2 ? '.' : '-', dimensions,
                 spelling % 2 ? ".gz" : "");
        if (stat(file->path, &status) == 0 && S_ISREG(status.st_mode)) {
            file->stream = gzopen(file->path, "rb");
            return file->stream || idx_fail(file, "%s", strerror(errno));
        }
    }
    return idx_fail(file, "not found; install dataset-fashion-mnist, or name a folder with --data");
}

static bool idx_read(idx_file *file, void *to, size_t size)
{
    return gzfread(to, 1, size, file->stream) == size ||
           idx_fail(file, "is cut short or damaged; fetch it again");
}

/* Reading past the end also makes zlib test its checksum. */
static bool idx_read_end(idx_file *file)
{
    int code;

    if (gzgetc(file->stream) != -1)
        return idx_fail(file, "holds more than its header says; fetch it again");
    gzerror(file->stream, &code);
    return code == Z_OK || idx_fail(file, "is cut short or damaged; fetch it again");
}

static bool idx_read_header(idx_file *file, int dimensions, int *count)
{
    uint32_t words[4];

    if (!idx_read(file, words, sizeof *words))
        return false;
    if (ntohl(words[0]) != IDX_MAGIC + (uint32_t)dimensions)
        return idx_fail(file, "has the magic number %#x, where MNIST has %#x", ntohl(words[0]),
                        IDX_MAGIC + dimensions);
    if (!idx_read(file, words + 1, dimensions * sizeof *words))
        return false;
    if (ntohl(words[1]) < 1 || ntohl(words[1]) > IMAGES_MAX)
        return idx_fail(file, "has %u items; the limits are 1 and %d", ntohl(words[1]), IMAGES_MAX);
    if (dimensions == 3 && (ntohl(words[2]) != IMAGE_SIDE || ntohl(words[3]) != IMAGE_SIDE))
        return idx_fail(file, "has images of %u x %u pixels; the model takes %d x %d",
                        ntohl(words[2]), ntohl(words[3]), IMAGE_SIDE, IMAGE_SIDE);
    *count = (int)ntohl(words[1]);
    return true;
}

static bool read_labels(idx_file *file, dataset *data)
{
    if (!idx_read_header(file, 1, &data->count))
        return false;
    data->labels = malloc(data->count);
    if (!data->labels)
        return idx_fail(file, "does not fit in memory");
    if (!idx_read(file, data->labels, data->count))
        return false;
    for (int i = 0; i < data->count; i++)
        if (data->labels[i] >= CLASSES)
            return idx_fail(file, "item %d has label %d; the model takes 0 to %d", i,
                            data->labels[i], CLASSES - 1);
    return idx_read_end(file);
}

static bool read_images(idx_file *file, dataset *data)
{
    int count;

    if (!idx_read_header(file, 3, &count))
        return false;
    if (count != data->count)
        return idx_fail(file, "has %d images, but there are %d labels", count, data->count);
    data->images = malloc(count * sizeof(image));
    if (!data->images)
        return idx_fail(file, "does not fit in memory");
    return idx_read(file, data->images, count * sizeof(image)) && idx_read_end(file);
}

bool dataset_load(const char *folder, const char *part, dataset *data,
                  char error[DATASET_ERROR_SIZE])
{
    idx_file labels = {.error = error};
    idx_file images = {.error = error};

    *data = (dataset){0};
    bool loaded = idx_open(&labels, folder, part, 1) && idx_open(&images, folder, part, 3) &&
                  read_labels(&labels, data) && read_images(&images, data);

    gzclose(images.stream);
    gzclose(labels.stream);
    if (!loaded)
        dataset_free(data);
    return loaded;
}

void dataset_free(dataset *data)
{
    free(data->images);
    free(data->labels);
    *data = (dataset){0};
}
