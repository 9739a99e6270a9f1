/* Every rank sends what it sets to rank 0. It asks rank 0 once for a key that it lacks, and is then
 * sent each of that key's values. So a rank is only sent what it reads, and never has to wait for
 * another, which would spoil the timings of discovery. A value may be absent at the first look. */
#include "store.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PAUSE_US = 200
};

/* The tag of a message. */
typedef enum purpose {
    VALUE,
    QUESTION,
    FAREWELL,
} purpose;

typedef struct message {
    struct message *next;
    int size;
    char bytes[]; /* a key, its zero, and any value */
} message;

typedef struct record {
    const char *key;
    const message *latest;
    int *readers, reader_count;
} record;

/* ---- Messages ---- */

static message *message_create(store *self, size_t size)
{
    message *made = malloc(sizeof *made + size);

    if (made) {
        *made = (message){self->messages, (int)size};
        self->messages = made;
    }
    return made;
}

static message *message_write(store *self, const char *key, const void *value, size_t size)
{
    size_t key_size = strlen(key) + 1;
    message *made = message_create(self, key_size + size);

    if (made)
        memcpy(made->bytes, key, key_size);
    if (made && size)
        memcpy(made->bytes + key_size, value, size);
    return made;
}

/* Nobody waits for the send: the message is kept until all ranks have received everything. */
static void message_send(const store *self, const message *sent, purpose tag, int rank)
{
    MPI_Request request;

    PMPI_Isend(sent->bytes, sent->size, MPI_BYTE, rank, (int)tag, self->comm, &request);
    PMPI_Request_free(&request);
}

/* ---- Records ---- */

static int by_key(const void *a, const void *b)
{
    return strcmp(((const record *)a)->key, ((const record *)b)->key);
}

static record *record_find(const store *self, const char *key)
{
    record **found = tfind(&(record){.key = key}, &self->records, by_key);

    return found ? *found : NULL;
}

/* Makes the record if there is none. */
static record *record_for(store *self, const message *about)
{
    record *it = record_find(self, about->bytes);

    if (it || !(it = malloc(sizeof *it)))
        return it;
    *it = (record){.key = about->bytes};
    if (tsearch(it, &self->records, by_key))
        return it;
    free(it);
    return NULL;
}

static void record_free(void *it)
{
    free(((record *)it)->readers);
    free(it);
}

static bool keep_value(store *self, const message *value, int setter)
{
    record *it = record_for(self, value);

    if (!it)
        return false;
    it->latest = value;
    for (int i = 0; i < it->reader_count; i++) {
        if (it->readers[i] != setter)
            message_send(self, value, VALUE, it->readers[i]);
    }
    return true;
}

static bool add_reader(store *self, const message *question, int reader)
{
    record *it = record_for(self, question);
    int *grown = it ? realloc(it->readers, ((size_t)it->reader_count + 1) * sizeof *grown) : NULL;

    if (!grown)
        return false;
    it->readers = grown;
    it->readers[it->reader_count++] = reader;
    if (it->latest)
        message_send(self, it->latest, VALUE, reader);
    return true;
}

/* ---- Receiving ---- */

static bool start_receive(store *self)
{
    MPI_Status status;
    int found = 0, size = 0;

    /* A probe may look first and make progress afterwards. */
    for (int look = 0; look < 2 && !found; look++)
        PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, self->comm, &found, &status);
    if (!found)
        return true;
    PMPI_Get_count(&status, MPI_BYTE, &size);
    self->incoming = message_create(self, (size_t)size);
    if (self->incoming)
        PMPI_Irecv(self->incoming->bytes, size, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG,
                   self->comm, &self->receive);
    return self->incoming;
}

/* Takes in all that has come. */
static bool receive(store *self)
{
    while (self->incoming || start_receive(self)) {
        const message *got = self->incoming;
        MPI_Status status;
        int done = 0;

        if (got)
            PMPI_Test(&self->receive, &done, &status);
        if (!done)
            return true;
        self->incoming = NULL;
        if (status.MPI_TAG == FAREWELL)
            self->farewell_count++;
        else if (!(status.MPI_TAG == VALUE ? keep_value : add_reader)(self, got, status.MPI_SOURCE))
            break;
    }
    return false;
}

/* ---- The store ---- */

static plait_store_result set(void *opened, const char *key, const void *value, size_t size)
{
    store *self = opened;
    const message *made = message_write(self, key, value, size);

    if (!made || !receive(self) || !keep_value(self, made, self->rank))
        return PLAIT_STORE_FAILED;
    if (self->rank)
        message_send(self, made, VALUE, 0);
    return PLAIT_STORE_OK;
}

static const record *ask_for(store *self, const char *key)
{
    const message *question = message_write(self, key, NULL, 0);

    if (question && self->rank)
        message_send(self, question, QUESTION, 0);
    return question ? record_for(self, question) : NULL;
}

static plait_store_result get(void *opened, const char *key, void *value, size_t capacity,
                              size_t *size, int wait_ms)
{
    store *self = opened;
    const record *it = record_find(self, key);
    double deadline_s = PMPI_Wtime() + wait_ms / 1e3;

    if (!it && !(it = ask_for(self, key)))
        return PLAIT_STORE_FAILED;
    for (; receive(self); usleep(PAUSE_US)) {
        if (it->latest) {
            size_t key_size = strlen(key) + 1;

            *size = (size_t)it->latest->size - key_size;
            if (capacity)
                memcpy(value, it->latest->bytes + key_size, *size < capacity ? *size : capacity);
            return PLAIT_STORE_OK;
        }
        if (PMPI_Wtime() >= deadline_s)
            return PLAIT_STORE_ABSENT;
    }
    return PLAIT_STORE_FAILED;
}

void store_open(store *self, MPI_Comm comm, plait_config *config)
{
    *self = (store){.comm = comm};
    PMPI_Comm_rank(comm, &self->rank);
    PMPI_Comm_size(comm, &self->size);
    config->rank = self->rank;
    config->size = self->size;
    config->store = self;
    config->store_set = set;
    config->store_get = get;
}

bool store_serve(store *self)
{
    return self->closed || receive(self);
}

/* A farewell is a rank's last message, and rank 0 answers questions until it has all of them. */
bool store_close(store *self)
{
    static const message nothing;

    if (self->rank)
        message_send(self, &nothing, FAREWELL, 0);
    for (; self->farewell_count < (self->rank ? 1 : self->size - 1); usleep(PAUSE_US)) {
        if (!receive(self))
            return false;
    }
    for (int rank = 1; !self->rank && rank < self->size; rank++)
        message_send(self, &nothing, FAREWELL, rank);
    PMPI_Barrier(self->comm);

    self->closed = true;
    tdestroy(self->records, record_free);
    for (message *next; self->messages; self->messages = next) {
        next = self->messages->next;
        free(self->messages);
    }
    return true;
}
