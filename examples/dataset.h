/* Reads labelled images from files in MNIST's format, gzipped or not. */
#ifndef EXAMPLES_DATASET_H
#define EXAMPLES_DATASET_H

#include <stdbool.h>
#include <stdint.h>

enum {
    IMAGE_SIDE = 28,
    IMAGE_PIXELS = IMAGE_SIDE * IMAGE_SIDE,
    CLASSES = 10,
    IMAGES_MAX = 10000000,
    DATASET_ERROR_SIZE = 1024,
};

typedef struct image {
    uint8_t pixels[IMAGE_PIXELS];
} image;

typedef struct dataset {
    int count;
    image *images;
    uint8_t *labels;
} dataset;

/* Loads the part named "train" or "t10k", or returns false and says why. */
bool dataset_load(const char *folder, const char *part, dataset *data,
                  char error[DATASET_ERROR_SIZE]);
void dataset_free(dataset *data);

#endif
