/* A perceptron of three layers, trained by gradient descent with momentum. It knows nothing of
 * ranks. */
#ifndef EXAMPLES_MODEL_H
#define EXAMPLES_MODEL_H

#include <stddef.h>

#include "dataset.h"

enum {
    LAYERS = 3
};

typedef struct layer {
    int inputs, outputs;
    size_t count;    /* of weights: a row of outputs for each input, and a last row of biases */
    float *weights;  /* count of them, like the next two */
    float *gradient; /* of the loss, by each weight */
    float *velocity;
    float *input;  /* a row for each image; it is the output of the layer before */
    float *output; /* likewise */
    float *delta;  /* the gradient of the loss, by each output */
} layer;

typedef struct model {
    layer layers[LAYERS];
    int rows; /* the images in the last forward pass */
    float *memory;
    size_t state_count; /* so many floats at its start are all weights and velocities */
} model;

/* Makes room for batches of up to rows_max images. Returns false if memory is short. */
bool model_create(int rows_max, model *net);
void model_free(model *net);
/* The weights come from a fixed seed, so every process gets the same. */
void model_randomize(model *net);

/* Runs the images with these indexes through all layers. */
void model_forward(model *net, const dataset *data, const int *indexes, int rows);
/* The class that the forward pass finds likeliest for one of its images. */
int model_prediction(const model *net, int row);
/* Returns the images' summed cross-entropy, and starts the backward pass of scale times that. */
double model_loss(model *net, const dataset *data, const int *indexes, float scale);
/* Computes one layer's gradient. Call it from the last layer to the first. */
void model_backward(model *net, int index);
void layer_update(layer *self, float learning_rate);

#endif
