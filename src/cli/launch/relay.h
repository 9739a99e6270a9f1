/* Carries the ranks' output to this process's stdout and stderr, line by line, under a prefix.
 *
 * It is made before the keeper is forked, and each side then closes the ends that are not its
 * own. relay_run has it to itself; meanwhile another thread may call relay_finish alone. */
#ifndef PLAIT_CLI_LAUNCH_RELAY_H
#define PLAIT_CLI_LAUNCH_RELAY_H

#include "base/fault.h"

typedef struct relay relay;

/* Makes two streams for each rank, of which there may be none, and one for messages. */
plait_status relay_create(int ranks, relay **out, fault *why);
void relay_destroy(relay *self);

/* What a rank writes to in place of standard_fd, which is STDOUT_FILENO or STDERR_FILENO. */
int relay_writer(const relay *self, int rank, int standard_fd);
/* Leads to stderr with no prefix, and never blocks. */
int relay_message_writer(const relay *self);

void relay_close_readers(relay *self);
/* Those of the first so many ranks. */
void relay_close_rank_writers(relay *self, int ranks);

/* Relays until relay_finish has been called and nothing more waits. SIGPIPE must be blocked. When
 * stdout or stderr is closed, so are the streams that feed it, and the ranks see a broken pipe. */
void relay_run(relay *self);
void relay_finish(relay *self);

/* The errno of output that was lost for another reason than a closed pipe, or 0. */
int relay_write_error(const relay *self);

#endif
