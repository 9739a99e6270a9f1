/* The trainer's reader of MNIST files, on small ones that are written here. */
#include "support/check.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <zlib.h>

#include "dataset.h"

#define IMAGES "train-images-idx3-ubyte"
#define LABELS "train-labels-idx1-ubyte"

enum {
    COUNT = 3,
    IMAGES_HEADER = 16,
    LABELS_HEADER = 8
};

static char folder[32];
/* Each has a spare byte at its end. */
static uint8_t images[IMAGES_HEADER + COUNT * IMAGE_PIXELS + 1];
static uint8_t labels[LABELS_HEADER + COUNT + 1];

static void set_word(uint8_t *file, size_t index, uint32_t value)
{
    value = htonl(value);
    memcpy(file + index * sizeof value, &value, sizeof value);
}

static void write_file(const char *name, const uint8_t *bytes, size_t size)
{
    gzFile file = gzopen(name, strstr(name, ".gz") ? "wb" : "wbT");

    assert_non_null(file);
    assert_int_equal(gzfwrite(bytes, 1, size, file), size);
    assert_int_equal(gzclose(file), Z_OK);
}

static void write_both(const char *images_name, const char *labels_name)
{
    write_file(images_name, images, sizeof images - 1);
    write_file(labels_name, labels, sizeof labels - 1);
}

static int enter_folder(__attribute__((unused)) void **state)
{
    static const uint8_t good_labels[] = {0, 0, 8, 1, 0, 0, 0, COUNT, 9, 0, 4};
    static const uint8_t header[] = {0, 0, 8, 3, 0, 0, 0, COUNT, 0, 0, 0, 28, 0, 0, 0, 28};

    for (size_t i = 0; i < sizeof images; i++)
        images[i] = i % 251;
    memcpy(images, header, sizeof header);
    memcpy(labels, good_labels, sizeof good_labels);
    snprintf(folder, sizeof folder, "/tmp/plait-mnist-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static int remove_folder(__attribute__((unused)) void **state)
{
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void assert_loads(void)
{
    char error[DATASET_ERROR_SIZE];
    dataset data;

    if (!dataset_load(folder, "train", &data, error))
        fail_msg("%s", error);
    assert_int_equal(data.count, COUNT);
    assert_memory_equal(data.images, images + IMAGES_HEADER, COUNT * sizeof(image));
    assert_memory_equal(data.labels, labels + LABELS_HEADER, COUNT);
    dataset_free(&data);
}

static void assert_refused(const char *name, const char *cause)
{
    char error[DATASET_ERROR_SIZE];
    dataset data;

    assert_false(dataset_load(folder, "train", &data, error));
    assert_contains(error, name);
    assert_contains(error, cause);
}

TEST(every_spelling_is_read)
{
    static const char *const names[][2] = {
        {IMAGES, LABELS},
        {IMAGES ".gz", LABELS ".gz"},
        {"train-images.idx3-ubyte", "train-labels.idx1-ubyte"},
        {"train-images.idx3-ubyte.gz", "train-labels.idx1-ubyte.gz"},
    };

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        write_both(names[i][0], names[i][1]);
        assert_loads();
        assert_int_equal(remove(names[i][0]) | remove(names[i][1]), 0);
    }
}

TEST(a_folder_with_a_files_name_is_passed_over)
{
    assert_int_equal(mkdir(IMAGES, 0700), 0);
    write_both(IMAGES ".gz", LABELS);
    assert_loads();
}

TEST(a_missing_file_is_named)
{
    assert_refused(LABELS, "install dataset-fashion-mnist");
    write_file(LABELS, labels, sizeof labels - 1);
    assert_refused(IMAGES, "not found");
}

TEST(swapped_files_are_refused)
{
    write_both(LABELS, IMAGES);
    assert_refused(LABELS, "magic number 0x803");
}

TEST(wrong_sizes_are_refused)
{
    set_word(images, 3, 32);
    write_both(IMAGES, LABELS);
    assert_refused(IMAGES, "28 x 32");

    set_word(images, 3, 28);
    set_word(images, 1, 2);
    write_both(IMAGES, LABELS);
    assert_refused(IMAGES, "2 images, but there are 3 labels");

    set_word(labels, 1, 0);
    write_both(IMAGES, LABELS);
    assert_refused(LABELS, "has 0 items");

    set_word(labels, 1, UINT32_MAX);
    write_both(IMAGES, LABELS);
    assert_refused(LABELS, "has 4294967295 items");
}

TEST(a_label_out_of_range_is_refused)
{
    labels[LABELS_HEADER + 2] = CLASSES;
    write_both(IMAGES, LABELS);
    assert_refused(LABELS, "item 2 has label 10");
}

static void assert_every_cut_refused(const char *name)
{
    struct stat status;

    write_both(name, LABELS);
    assert_int_equal(stat(name, &status), 0);
    for (off_t size = status.st_size - 1; size >= 0; size--) {
        assert_int_equal(truncate(name, size), 0);
        assert_refused(name, "cut short");
    }
    assert_int_equal(remove(name), 0);
}

TEST(a_file_cut_anywhere_is_refused)
{
    assert_every_cut_refused(IMAGES);
    assert_every_cut_refused(IMAGES ".gz");
}

TEST(extra_bytes_are_refused)
{
    write_both(IMAGES, LABELS);
    write_file(IMAGES, images, sizeof images);
    assert_refused(IMAGES, "more than its header says");
}

TEST(a_wrong_checksum_is_refused)
{
    write_both(IMAGES ".gz", LABELS);

    FILE *file = fopen(IMAGES ".gz", "r+b");
    assert_non_null(file);
    assert_int_equal(fseek(file, -8, SEEK_END), 0);
    assert_int_equal(fwrite("oops", 4, 1, file), 1);
    assert_int_equal(fclose(file), 0);
    assert_refused(IMAGES, "damaged");
}

#define in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_folder(every_spelling_is_read),
        in_folder(a_folder_with_a_files_name_is_passed_over),
        in_folder(a_missing_file_is_named),
        in_folder(swapped_files_are_refused),
        in_folder(wrong_sizes_are_refused),
        in_folder(a_label_out_of_range_is_refused),
        in_folder(a_file_cut_anywhere_is_refused),
        in_folder(extra_bytes_are_refused),
        in_folder(a_wrong_checksum_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
