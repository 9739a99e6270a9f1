#include "io/path.h"

#include <errno.h>

void path_explain(const path *self, const job *members, fault *why)
{
    int own = job_rank(members);

    if (self->error == 0 || self->error == ECONNRESET)
        fault_write(why, PLAIT_ERROR_PEER,
                    "rank %d (%s) has died, or exited without finalizing; see its own output",
                    self->rank, job_host_name(members, self->rank));
    else
        fault_write(why, PLAIT_ERROR_PEER,
                    "the connection from rank %d (%s) to rank %d (%s) has failed (%s)", own,
                    job_host_name(members, own), self->rank, job_host_name(members, self->rank),
                    errno_text(self->error));
}
