// What the parts of the gateway share.
//
// An error leaves a function at once and runs no clean-up. So it is raised only after the library
// has returned, and what a command allocates belongs to the interpreter, or is given to hold().

#ifndef NEARFIELD_GATEWAY_H
#define NEARFIELD_GATEWAY_H

#include "mex.h"
#include "nearfield.h"

#ifdef __GNUC__
#pragma GCC visibility push(hidden)
#endif

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define BAD_ARGUMENT "nearfield:badArgument"

// A command takes the arguments that follow its name, and gives one result or none.
typedef mxArray *Command(const mxArray **in);
typedef void Release(void *handle);

// gateway.c
void fail(const char *identifier, const char *format, ...);
void check(nearfield_status status);
// Has a handle released when the command ends, in whatever way.
void hold(void *handle, Release *release);
// Keeps the handle that was held.
void let_go(void);

// arguments.c
// A matrix that is known to be full and real. Its indices count from 1.
nearfield_array view(const mxArray *value);
// A matrix of any shape.
nearfield_array any_matrix(const mxArray *value, const char *name);
// An n x d matrix, of which [] is an empty one.
nearfield_array matrix_of(size_t columns, const mxArray *value, const char *name);
// The same for n x 3.
nearfield_array matrix(const mxArray *value, const char *name);
double number(const mxArray *value, const char *name);
// Infinity for [].
double limit(const mxArray *value, const char *name);
size_t whole(const mxArray *value, const char *name, size_t least);
bool flag(const mxArray *value, const char *name);
// NULL for [], and otherwise `three`.
const double *vector(const mxArray *value, const char *name, double three[3]);
nearfield_device device_code(const mxArray *value);
const char *device_name(nearfield_device device);
nearfield_sign sign_code(const mxArray *value);
const char *sign_name(nearfield_sign sign);
size_t threads(const mxArray *value);
mxClassID class_of(nearfield_type type);

// text.c
// In UTF-8. The interpreter frees it.
char *text(const mxArray *value, const char *name);
char *lower_text(const mxArray *value, const char *name);
mxArray *new_text(const char *utf8);
void raise_error(const char *identifier, const char *utf8);

// results.c
void forget_results(void);
mxArray *new_matrix(mxClassID kind, size_t rows, size_t columns);
mxArray *new_struct(void);
void put(mxArray *fields, const char *name, mxArray *value);
void put_number(mxArray *fields, const char *name, double value);
// A new field of doubles, for the library to fill.
nearfield_array put_matrix(mxArray *fields, const char *name, size_t rows, size_t columns);

// objects.c
// Takes over a handle, and gives the number by which an object knows it.
mxArray *new_object(void *handle, Release *release);
// The handle of an object of the kind that `release` frees.
void *object(const mxArray *id, Release *release);
void free_objects(void);
Command free_object;

// mesh.c
Command mesh_new, mesh_describe, mesh_pieces, mesh_sign, mesh_distance, mesh_closest, mesh_winding_number;
Command mesh_surface_points, mesh_contains, mesh_raycast, mesh_raycast_all, mesh_clearance, insert_points;

// cloud.c
Command cloud_new, cloud_describe, cloud_nearest, cloud_within, cloud_count_within;
Command cloud_pairs, cloud_normals, cloud_distance, cloud_farthest;

// file.c
Command read_file;

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#endif
