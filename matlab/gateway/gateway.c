// The one MEX function: nearfield_mex(command, arguments...). The .m files give it its interface.

#include "gateway.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// nearfield.build knows a gateway by this number, which stands for the files that it was made of.
#ifndef NEARFIELD_STAMP
#define NEARFIELD_STAMP 0
#endif

static void *held;
static Release *release_held;

void hold(void *handle, Release *release) {
    if (held) release_held(held);
    held = handle;
    release_held = release;
}

void let_go(void) { held = NULL; }

void fail(const char *identifier, const char *format, ...) {
    char message[4096];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(message, sizeof message, format, values);
    va_end(values);
    if (length >= (int)sizeof message) {
        // It must not end within a character.
        char *end = message + sizeof message - sizeof "...";
        while ((*end & 0xc0) == 0x80 && end > message) end--;
        strcpy(end, "...");
    }
    hold(NULL, NULL);
    raise_error(identifier, message);
}

static const char *identifier_of(nearfield_status status) {
    switch (status) {
    case NEARFIELD_ERROR_ARGUMENT: return BAD_ARGUMENT;
    case NEARFIELD_ERROR_MESH: return "nearfield:badMesh";
    case NEARFIELD_ERROR_FILE: return "nearfield:file";
    case NEARFIELD_ERROR_DEVICE: return "nearfield:device";
    case NEARFIELD_ERROR_MEMORY: return "nearfield:memory";
    default: return "nearfield:internal";
    }
}

void check(nearfield_status status) {
    if (status != NEARFIELD_OK) fail(identifier_of(status), "%s", nearfield_last_error());
}

static mxArray *version(const mxArray **in) {
    (void)in;
    return mxCreateString(nearfield_version());
}

static mxArray *stamp(const mxArray **in) {
    (void)in;
    return mxCreateDoubleScalar(NEARFIELD_STAMP);
}

static mxArray *devices(const mxArray **in) {
    (void)in;
    size_t count, now;
    check(nearfield_devices(NULL, 0, &count));
    nearfield_device_status *list = mxCalloc(count, sizeof *list);
    check(nearfield_devices(list, count, &now));
    const char *names[] = {"device", "available", "description"};
    mxArray *all = mxCreateStructMatrix((mwSize)count, 1, LENGTH(names), names);
    for (size_t i = 0; i < count; i++) {
        mxSetField(all, (mwIndex)i, names[0], mxCreateString(device_name(list[i].device)));
        mxSetField(all, (mwIndex)i, names[1], mxCreateLogicalScalar(list[i].available));
        mxSetField(all, (mwIndex)i, names[2], new_text(list[i].description));
    }
    return all;
}

#define COMMAND(function, arguments) {#function, function, arguments}

static const struct {
    const char *name;
    Command *run;
    int arguments;
} COMMANDS[] = {
    COMMAND(version, 0),
    COMMAND(stamp, 0),
    COMMAND(devices, 0),
    COMMAND(free_object, 1),
    COMMAND(mesh_new, 4),
    COMMAND(mesh_describe, 1),
    COMMAND(mesh_pieces, 1),
    COMMAND(mesh_sign, 2),
    COMMAND(mesh_distance, 4),
    COMMAND(mesh_closest, 4),
    COMMAND(mesh_surface_points, 4),
    COMMAND(mesh_winding_number, 3),
    COMMAND(mesh_contains, 2),
    COMMAND(mesh_raycast, 4),
    COMMAND(mesh_raycast_all, 4),
    COMMAND(mesh_clearance, 3),
    COMMAND(insert_points, 5),
    COMMAND(cloud_new, 5),
    COMMAND(cloud_describe, 1),
    COMMAND(cloud_nearest, 5),
    COMMAND(cloud_within, 4),
    COMMAND(cloud_count_within, 4),
    COMMAND(cloud_pairs, 3),
    COMMAND(cloud_normals, 6),
    COMMAND(cloud_distance, 4),
    COMMAND(cloud_farthest, 3),
    COMMAND(read_file, 13),
};

static void unload(void) {
    hold(NULL, NULL);
    free_objects();
    nearfield_stop_threads();
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
    // The lock keeps the objects through `clear mex`.
    if (!mexIsLocked()) {
        mexLock();
        mexAtExit(unload);
    }
    // An error of the interpreter's own may have ended the last command.
    hold(NULL, NULL);
    forget_results();
    if (nrhs < 1 || nlhs > 1) fail(BAD_ARGUMENT, "the gateway takes a command and gives one result");

    const char *name = text(prhs[0], "the command");
    for (size_t i = 0; i < LENGTH(COMMANDS); i++) {
        if (strcmp(name, COMMANDS[i].name) == 0 && nrhs - 1 == COMMANDS[i].arguments) {
            mxArray *result = COMMANDS[i].run(prhs + 1);
            hold(NULL, NULL);
            if (result) plhs[0] = result;
            return;
        }
    }
    fail(BAD_ARGUMENT, "the gateway has no command '%s' of %d arguments; after an update, run nearfield.build "
         "and restart", name, nrhs - 1);
}
