/* What MPI does for the layer within one process: it checks arguments, and packs data. No failure
 * here reaches an error handler. Any thread that may call MPI may call it. */
#ifndef PLAIT_MPI_LOCAL_H
#define PLAIT_MPI_LOCAL_H

#include "layer.h"

int local_open(void);
void local_close(void);

/* Whether a derived type has been committed. */
bool local_accepts_type(MPI_Datatype type);

/* Whether MPI takes one buffer as both send and recv of a reduction. */
bool local_accepts_alias(void);

/* Between count elements, which hold so many bytes, and just those bytes. */
int local_pack(const void *from, MPI_Count count, MPI_Datatype type, void *to, size_t bytes);
int local_unpack(const void *from, size_t bytes, void *to, MPI_Count count, MPI_Datatype type);

#endif
