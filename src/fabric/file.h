/* Fabrics as text: files, and the generators that stand in for them. docs/fabrics.md has both. */
#ifndef PLAIT_FABRIC_FILE_H
#define PLAIT_FABRIC_FILE_H

#include <stdio.h>

#include "fabric/fabric.h"

/* What a command takes as FABRIC: a generator such as "bcube:3x3@200Mbit", or a file's path. */
plait_status fabric_load(const char *text, fabric **out, fault *why);

/* A file's contents. Errors start with "name:line: ". */
plait_status fabric_parse(const char *name, const void *bytes, size_t size, fabric **out,
                          fault *why);

/* Writes a file that reads back as the same fabric. The caller checks the stream for errors. */
void fabric_write(const fabric *self, FILE *to);

/* For --help: a line for each generator, indented by two spaces. */
void fabric_print_generators(FILE *to);

#endif
