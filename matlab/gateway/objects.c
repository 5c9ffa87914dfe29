// The indexes that are alive. An object knows its index by a number that is never used again, so
// one that was deleted, saved or sent to another process finds nothing, and no wrong memory.

#include "gateway.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    uint64_t id;
    void *handle;
    Release *release;
} Entry;

// In ascending order of their numbers.
static Entry *entries;
static size_t count;
static uint64_t last_id;

mxArray *new_object(void *handle, Release *release) {
    hold(handle, release);
    mxArray *id = mxCreateNumericMatrix(1, 1, mxUINT64_CLASS, mxREAL);
    Entry *more = realloc(entries, (count + 1) * sizeof *entries);
    if (!more) fail("nearfield:memory", "there is no memory for another object");
    // A gateway that is loaded again must not repeat the numbers of an earlier one.
    if (!last_id) last_id = (uint64_t)time(NULL) << 30 ^ (uint64_t)clock();
    entries = more;
    entries[count++] = (Entry){++last_id, handle, release};
    let_go();
    memcpy(mxGetData(id), &last_id, sizeof last_id);
    return id;
}

static int compare(const void *id, const void *entry) {
    uint64_t wanted = *(const uint64_t *)id, found = ((const Entry *)entry)->id;
    return (wanted > found) - (wanted < found);
}

static Entry *find(const mxArray *id) {
    if (!count || !mxIsUint64(id) || mxIsComplex(id) || mxGetNumberOfElements(id) != 1) return NULL;
    return bsearch(mxGetData(id), entries, count, sizeof *entries, compare);
}

void *object(const mxArray *id, Release *release) {
    Entry *entry = find(id);
    if (entry && entry->release == release) return entry->handle;
    fail("nearfield:deleted", "this index has been deleted, unloaded or saved; build it again");
    return NULL;
}

mxArray *free_object(const mxArray **in) {
    Entry *entry = find(in[0]);
    if (entry) {
        entry->release(entry->handle);
        memmove(entry, entry + 1, (size_t)(entries + --count - entry) * sizeof *entry);
    }
    return NULL;
}

void free_objects(void) {
    for (; count > 0; count--) entries[count - 1].release(entries[count - 1].handle);
    free(entries);
    entries = NULL;
}
