// nearfield: exact 3-D proximity, with float64 answers that are the same bits on every device.
//
// Errors. A call that can fail returns a nearfield_status, and nearfield_last_error() says why. It
// then writes no result, sets a handle that it would have made to NULL, and leaves every other
// handle usable. No Rust panic leaves the library.
//
// Memory. Arrays belong to the caller, who vouches that they are as large as they say. Handles come
// from the library, and each is given back once to its own _free function. Texts are UTF-8.
//
// Threads. Any function may be called from any thread. Any number of threads may use one handle at
// the same time, but none may while it is freed. During a call, nothing else may write its inputs,
// or touch its results. The results of a call may overlap its inputs, but not each other. Each thread
// has its own last error, and its own callback for cancellation. The work runs on threads that the
// library starts and keeps.
//
// Versions. No struct, signature or constant here will change: what is new comes as new functions.
//
// `cargo xtask header` generates this file from the Rust source.

#ifndef NEARFIELD_H
#define NEARFIELD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The version of this header.
#define NEARFIELD_VERSION "0.1.0"
#define NEARFIELD_VERSION_MAJOR 0
#define NEARFIELD_VERSION_MINOR 1
#define NEARFIELD_VERSION_PATCH 0

// A result that is not wanted, or as queries a cloud's own points. An array of all zeros is the same.
#define NEARFIELD_NO_ARRAY nearfield_rows(NULL, 0, 0, 0)

// The hits that `nearfield_mesh_raycast_all` has found. They outlast their mesh.
typedef struct nearfield_all_hits nearfield_all_hits;

// A point cloud, prepared once for any number of queries. Neighbours are sorted by distance and
// then by index, and a radius is inclusive. A point that is not finite is never found.
//
// With `NEARFIELD_NO_ARRAY` as `queries`, the cloud's own points are the queries, which is faster
// than passing them again. Only then may `exclude_self` leave point i out of row i.
typedef struct nearfield_cloud nearfield_cloud;

// What `nearfield_read` has found in a file.
typedef struct nearfield_file nearfield_file;

// The mesh that `nearfield_insert_points` has made.
typedef struct nearfield_insertion nearfield_insertion;

// A triangle mesh, prepared once for any number of queries. A query that is not finite, or that
// finds nothing, gets NaN and a missing face. Of equally near faces, the lowest index wins.
typedef struct nearfield_mesh nearfield_mesh;

// The pairs that `nearfield_cloud_pairs` has found. They outlast their cloud.
typedef struct nearfield_pairs nearfield_pairs;

// The neighbours that `nearfield_cloud_within` has found. They outlast their cloud.
typedef struct nearfield_within nearfield_within;

// The type of an array's numbers.
typedef int32_t nearfield_type;

// A matrix in the caller's memory, which is used during a call and never kept.
//
// Inputs may have any type, and are only read. Aligned floats and doubles with no negative stride
// are read in place. A result may have any type that holds its values: lengths need a float or a
// double, and an index that can be missing needs a sign unless `base` is 1.
typedef struct nearfield_array {
    // The first number of the first row.
    void *data;
    // The type of the numbers.
    nearfield_type type;
    // 0 or 1: where the indices in this array count from. A missing index is `base - 1`.
    int32_t base;
    // One for each point, face or ray.
    size_t rows;
    // 3 for points and faces, and 1 for a list.
    size_t columns;
    // The bytes from a number to that of the next row.
    ptrdiff_t row_stride;
    // The bytes from a number to that of the next column.
    ptrdiff_t column_stride;
} nearfield_array;

// How a call ended. Later versions may add errors.
typedef int32_t nearfield_status;

// What answers queries. Every device gives the same bits.
typedef int32_t nearfield_device;

// What a cloud's index is like.
typedef struct nearfield_cloud_description {
    // The number of points, finite or not.
    size_t points;
    // The device that answered the latest query, or that will answer a small first one.
    nearfield_device device;
    // The bytes that the index holds.
    size_t memory_bytes;
} nearfield_cloud_description;

// Settles the layout of delimited text. What is left zero is worked out from the first rows.
typedef struct nearfield_text_options {
    // The columns of x, y and z, each by its name in the header or by its number from 1.
    const char *columns[3];
    // Columns that are read as text even if their first rows are numbers. NULL ends the list.
    const char *const *labels;
    // "point" or "comma".
    const char *decimal;
    // "comma", "semicolon", "tab", "space", or the character itself.
    const char *separator;
    // The lines to skip at the top.
    uint64_t skip_lines;
} nearfield_text_options;

// What a file's coordinates mean. Its texts and positions last as long as the file's handle.
typedef struct nearfield_coordinates_description {
    // The symbol of the unit that `nearfield_file_copy` gives all three axes in. It is empty if
    // that is unknown, or if they have no unit in common.
    const char *unit;
    // The length of that unit in metres, or NaN.
    double metres;
    // The units of the file's own numbers, declared or assumed: that of x and y, and that of z.
    const char *stored_units[2];
    // Their lengths in metres, or NaN.
    double stored_metres[2];
    // Whether x and y are longitude and latitude.
    bool is_geographic;
    // The number of points that the file marks as withheld.
    size_t withheld;
    // The number of scanners. With several, a point's attribute `scan` numbers its own from 0.
    size_t scanners;
    // The x, y and z of each scanner, converted as the points are.
    const double *scanner_positions;
} nearfield_coordinates_description;

// Settles what a file's coordinates become. All zeros is the default.
typedef struct nearfield_coordinate_options {
    // The file that this one will be measured against, or NULL. This one is converted to its unit,
    // and if it declares none, is taken to be stored in the same units. Only the lengths in metres
    // are read, so the other file may have been freed.
    const struct nearfield_coordinates_description *units_of;
    // The unit of a file that declares none, such as "m", "mm", "ft" or "us-ft", or NULL. Without
    // `units_of`, a file that declares another is converted to it.
    const char *unit;
    // Reads longitude and latitude as if they were lengths, and converts nothing in such a file.
    bool allow_degrees;
    // Gives the numbers as the file has them: nothing is converted, refused or made NaN.
    bool as_stored;
} nearfield_coordinate_options;

// Chooses the parts of a mesh, and how finely its curved faces are cut. All zeros is the default.
//
// A pattern matches a part's name, type, GUID or storey in any case, and may hold `*` and `?`.
typedef struct nearfield_model_options {
    // Only the parts that match one of these patterns are read. NULL ends the list.
    const char *const *parts;
    // The parts that match one of these are left out. NULL ends the list.
    const char *const *skip_parts;
    // The farthest that a triangle may lie from its curved face, in millimetres for STEP and in
    // metres for IFC. Zero stands for a ten-thousandth of the model's diagonal.
    double tessellation;
} nearfield_model_options;

// What a file holds. The texts last as long as its handle.
typedef struct nearfield_file_description {
    // Whether it is a mesh, and not a cloud.
    bool is_mesh;
    // The points of a cloud, or the vertices of a mesh.
    size_t points;
    // The triangles, into which polygons have been cut.
    size_t faces;
    // The number of attributes.
    size_t attributes;
    // The coordinate system, or an empty text.
    const char *crs;
    // What the reader had to guess, to convert or to leave out, one warning a line.
    const char *warnings;
} nearfield_file_description;

// The parts of a file. `face_part` lasts as long as its handle.
typedef struct nearfield_parts_description {
    // The number of named parts. A cloud has none.
    size_t parts;
    // The number of each face's part, from 0; NULL if there are no parts.
    const uint32_t *face_part;
    // The farthest that a face lies from the curved surface that it was cut from, in the unit of
    // the vertices; NaN if the file holds only triangles.
    double tessellation;
} nearfield_parts_description;

// A solid, an element of a building, an object or a group. The texts last as long as its file.
typedef struct nearfield_part {
    // Its name. Several parts may share one.
    const char *name;
    // The type of an IFC element, such as "IfcWall", or an empty text.
    const char *type;
    // The GUID of an IFC element, or an empty text.
    const char *guid;
    // The storey of an IFC element, or an empty text.
    const char *storey;
} nearfield_part;

// A value for each point of a file. The name and the values last as long as its handle.
typedef struct nearfield_attribute {
    // The name, as the file spells it.
    const char *name;
    // The type that the file has the values in.
    nearfield_type type;
    // The values, one after another.
    const void *values;
} nearfield_attribute;

// The rows of the arrays that `nearfield_insertion_copy` fills.
typedef struct nearfield_insertion_description {
    // The old vertices and the new ones.
    size_t vertices;
    // The old faces and the new ones.
    size_t faces;
    // The faces that were made or changed.
    size_t changed_faces;
    // The snap that was used.
    double snap;
} nearfield_insertion_description;

// What a mesh and its index are like. Vertices at the same position count as one.
typedef struct nearfield_mesh_description {
    // The faces of the input.
    size_t triangles;
    // The distinct positions that faces use.
    size_t distinct_vertices;
    // The lowest coordinates of a face's corner.
    double min[3];
    // The highest coordinates of a face's corner.
    double max[3];
    // The total area.
    double area;
    // Whether the faces, once turned, use every edge equally often in each direction.
    bool closed;
    // Whether it is closed and its faces point inwards.
    bool inside_out;
    // The sets of faces that are joined by edges of exactly two faces.
    size_t shells;
    // The edges that have only one face.
    size_t boundary_edges;
    // The edges that have more than two faces.
    size_t non_manifold_edges;
    // The faces that have no area.
    size_t degenerate_faces;
    // The faces that duplicate an earlier face.
    size_t repeated_faces;
    // The faces that disagree with most of their shell, and count as flipped for signs.
    size_t turned_faces;
    // The device that answered the latest query, or that will answer a small first one.
    nearfield_device device;
    // The bytes that the index holds on the host.
    size_t memory_bytes;
} nearfield_mesh_description;

// What the pieces of a mesh are.
typedef struct nearfield_mesh_pieces {
    // Whether every piece is a solid: closed, but perhaps for cracks, holes and stray faces.
    bool solid;
    // Whether it is closed or solid, and its faces point inwards.
    bool inside_out;
    // Whether two faces of one shell cut through each other.
    bool self_intersecting;
    // The pieces that have an inside. A cavity counts as one.
    size_t solids;
    // The pieces that have only a front and a back.
    size_t sheets;
    // The connected seams along which boundary edges nearly meet, T-junctions included.
    size_t cracks;
    // The other loops of boundary edges, but for the outer borders of sheets and stray faces.
    size_t holes;
} nearfield_mesh_pieces;

// How a distance gets its sign. Positive is outside, the side of (b - a) x (c - a).
typedef int32_t nearfield_sign;

// Where the clearances of n poses go. Leave unwanted arrays zero. If the meshes intersect, both
// points are one that they have in common.
typedef struct nearfield_clearance {
    // n x 1: the least distance between the meshes, which is zero if they intersect.
    struct nearfield_array distance;
    // n x 3: the nearest point of the mesh that stays.
    struct nearfield_array point;
    // n x 3: the nearest point of the other mesh, once that is moved.
    struct nearfield_array other_point;
    // n x 1: the face that holds `point`. It is missing for a solid that holds a shell of the other
    // mesh without touching it.
    struct nearfield_array face;
    // n x 1: the same for `other_point`.
    struct nearfield_array other_face;
    // n x 1: whether they cross or touch, or a solid of one holds a shell of the other.
    struct nearfield_array intersects;
} nearfield_clearance;

// Where the closest points of n queries go. Leave unwanted arrays zero.
typedef struct nearfield_closest {
    // n x 1: the signed distance.
    struct nearfield_array distance;
    // n x 3: the closest point.
    struct nearfield_array point;
    // n x 1: the index of the face that holds it.
    struct nearfield_array face;
    // n x 3: its barycentric weights on that face's corners.
    struct nearfield_array barycentric;
    // n x 3: the unit normal of the face, or the pseudonormal of the edge or vertex.
    struct nearfield_array normal;
    // n x 1: 0 on a vertex, 1 on an edge, 2 within a face, and -1 if nothing was found.
    struct nearfield_array feature;
    // n x 1: whether it lies on a boundary edge, which has only one face.
    struct nearfield_array on_boundary;
} nearfield_closest;

// Where n hits of rays go. Leave unwanted arrays zero.
typedef struct nearfield_hits {
    // n x 1: the distance from the origin, whatever the direction's length.
    struct nearfield_array distance;
    // n x 3: the point that is hit.
    struct nearfield_array point;
    // n x 1: the index of the face that is hit.
    struct nearfield_array face;
    // n x 3: the point's weights on that face's corners.
    struct nearfield_array barycentric;
    // n x 3: that face's unit normal.
    struct nearfield_array normal;
} nearfield_hits;

// The space that a cloud's points are in.
typedef struct nearfield_cloud_space {
    // The coordinates of a point: 1, 2 or 3.
    size_t axes;
    // Whether it was given a cell. If not, the rest is zero.
    bool has_cell;
    // Whether it repeats along each vector.
    bool periodic[3];
    // The lattice vectors, one in each row.
    double cell[3][3];
} nearfield_cloud_space;

// A device of this machine, or the reason that there is none of a kind.
typedef struct nearfield_device_status {
    // The kind.
    nearfield_device device;
    // Whether asking for that kind uses this device.
    bool available;
    // What it is, or why it is not available.
    char description[512];
} nearfield_device_status;

// `double`
#define NEARFIELD_FLOAT64 1

// `float`
#define NEARFIELD_FLOAT32 2

// `int8_t`
#define NEARFIELD_INT8 3

// `uint8_t`, and `bool` as a result
#define NEARFIELD_UINT8 4

// `int16_t`
#define NEARFIELD_INT16 5

// `uint16_t`
#define NEARFIELD_UINT16 6

// `int32_t`
#define NEARFIELD_INT32 7

// `uint32_t`
#define NEARFIELD_UINT32 8

// `int64_t`
#define NEARFIELD_INT64 9

// `uint64_t`
#define NEARFIELD_UINT64 10

// `const char *`, for a file's attributes alone
#define NEARFIELD_TEXT 11

// Negative inside a solid, whatever its cracks and holes, and behind a sheet such as terrain.
#define NEARFIELD_SIGN_AUTO 0

// The side of the angle-weighted pseudonormal at the closest point.
#define NEARFIELD_SIGN_NORMAL 1

// Negative where the generalized winding number has a magnitude of 0.5 or more.
#define NEARFIELD_SIGN_WINDING 2

// Unsigned.
#define NEARFIELD_SIGN_NONE 3

// It succeeded.
#define NEARFIELD_OK 0

// A pointer is NULL, an array has the wrong shape or type, or a value makes no sense.
#define NEARFIELD_ERROR_ARGUMENT 1

// The arrays do not form a mesh.
#define NEARFIELD_ERROR_MESH 2

// A file is absent, damaged or ambiguous.
#define NEARFIELD_ERROR_FILE 3

// A device is absent, or has failed.
#define NEARFIELD_ERROR_DEVICE 4

// The results need more memory than is free.
#define NEARFIELD_ERROR_MEMORY 5

// A bug in the library.
#define NEARFIELD_ERROR_INTERNAL 6

// The callback of `nearfield_set_cancel_callback` has cancelled it.
#define NEARFIELD_ERROR_CANCELLED 7

// For each call, what should be fastest with its start-up counted.
#define NEARFIELD_DEVICE_AUTO 0

// The processor's cores.
#define NEARFIELD_DEVICE_CPU 1

// The first NVIDIA GPU that the driver shows. Arrays stay in the host's memory.
#define NEARFIELD_DEVICE_CUDA 2

// Every query against every face or point, on the CPU: slow, and right by definition.
#define NEARFIELD_DEVICE_BRUTE 3

// A GPU of any make, through Vulkan: distances, neighbours, rays and inside tests.
#define NEARFIELD_DEVICE_VULKAN 4

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Describes numbers that lie row after row, as in `double points[n][3]`.
struct nearfield_array nearfield_rows(const void *data,
                                      nearfield_type type,
                                      size_t rows,
                                      size_t columns);

// Describes numbers that lie column after column, as in Fortran and MATLAB.
struct nearfield_array nearfield_columns(const void *data,
                                         nearfield_type type,
                                         size_t rows,
                                         size_t columns);

// Lets this thread's later calls be cancelled; NULL ends that. While one builds an index, answers
// queries or reads a file, `should_cancel(data)` is called on this thread about every 50 ms. Once
// it returns nonzero, the call fails with NEARFIELD_ERROR_CANCELLED. A shorter call never asks.
//
// The callback must return: it may not throw or `longjmp`. Copying results and freeing are never
// cancelled, and the calls of other threads go on.
void nearfield_set_cancel_callback(int (*should_cancel)(void *data), void *data);

// Prepares a cloud from n x 3 points, of which there may be none. They may also be n x 2 or n x 1,
// and so are its queries then. With `threads` 0 there is one for each core. A device that is named
// and cannot be used is an error.
nearfield_status nearfield_cloud_new(struct nearfield_array points,
                                     nearfield_device device,
                                     size_t threads,
                                     struct nearfield_cloud **out);

// Frees a cloud, or does nothing with NULL.
void nearfield_cloud_free(struct nearfield_cloud *cloud);

// Describes a cloud.
nearfield_status nearfield_cloud_describe(const struct nearfield_cloud *cloud,
                                          struct nearfield_cloud_description *out);

// kNN: the `k` nearest points within `radius` of each of n queries; pass INFINITY for no
// limit. `distance` and `index` are n x k. A row that has fewer, as its n x 1 `count` says, ends
// with infinite distances and missing indices.
nearfield_status nearfield_cloud_nearest(const struct nearfield_cloud *cloud,
                                         struct nearfield_array queries,
                                         bool exclude_self,
                                         size_t k,
                                         double radius,
                                         struct nearfield_array distance,
                                         struct nearfield_array index,
                                         struct nearfield_array count);

// As `nearfield_cloud_nearest`, but `radius` is 1 x 1, or n x 1 with one for each query. For points
// of d coordinates, `shift` is n x kd: the shift of each image, one after the other.
nearfield_status nearfield_cloud_nearest_with(const struct nearfield_cloud *cloud,
                                              struct nearfield_array queries,
                                              bool exclude_self,
                                              size_t k,
                                              struct nearfield_array radius,
                                              struct nearfield_array distance,
                                              struct nearfield_array index,
                                              struct nearfield_array count,
                                              struct nearfield_array shift);

// n x 1: the number of points within `radius` of each query.
nearfield_status nearfield_cloud_count_within(const struct nearfield_cloud *cloud,
                                              struct nearfield_array queries,
                                              bool exclude_self,
                                              double radius,
                                              struct nearfield_array count);

// As `nearfield_cloud_count_within`, but `radius` is 1 x 1, or n x 1 with one for each query.
nearfield_status nearfield_cloud_count_within_with(const struct nearfield_cloud *cloud,
                                                   struct nearfield_array queries,
                                                   bool exclude_self,
                                                   struct nearfield_array radius,
                                                   struct nearfield_array count);

// n x 3: the unit PCA normal of each query's `k` nearest points within `radius`, or NaN where they
// determine no plane. `k` is at least 3, and 16 suits most scans.
//
// Normals point towards the three numbers of `viewpoint`, or along `axis`. One of the two must be
// NULL, and with both NULL they agree across each surface, and point out of an object, into a
// room, and up from the ground.
nearfield_status nearfield_cloud_normals(const struct nearfield_cloud *cloud,
                                         struct nearfield_array queries,
                                         size_t k,
                                         double radius,
                                         const double *viewpoint,
                                         const double *axis,
                                         struct nearfield_array normal);

// n x 1: the unsigned distance of each point from the cloud, or NaN if no point lies within
// `max_distance`; pass INFINITY for no limit. With `plane` 0 it is to the nearest point. With 3 or
// more it is to the plane that is fitted to `plane` nearest points, where that is less.
nearfield_status nearfield_cloud_distance(const struct nearfield_cloud *cloud,
                                          struct nearfield_array points,
                                          double max_distance,
                                          size_t plane,
                                          struct nearfield_array distance);

// Farthest point sampling: `index` is count x 1. Its first point is `start`, which counts from the
// array's `base`, and each other is the farthest from all those before it. A tie goes to the lowest
// index, and a point that is not finite is never chosen.
nearfield_status nearfield_cloud_farthest(const struct nearfield_cloud *cloud,
                                          size_t count,
                                          size_t start,
                                          struct nearfield_array index);

// Reads a whole cloud or mesh, in any format that nearfield reads. `options` may be NULL.
//
// The points are fit for measuring: heights are converted to the unit of x and y, a withheld point
// keeps its row as NaN, and degrees are refused.
nearfield_status nearfield_read(const char *path,
                                const struct nearfield_text_options *options,
                                struct nearfield_file **out);

// `nearfield_read`, with a choice of what the coordinates become. `text` and `coordinates` may be
// NULL. To measure one file against another, read the second with `units_of` the first.
nearfield_status nearfield_read_with(const char *path,
                                     const struct nearfield_text_options *text,
                                     const struct nearfield_coordinate_options *coordinates,
                                     struct nearfield_file **out);

// `nearfield_read_with`, with a choice of a mesh's parts and of its tessellation. `model` may be NULL.
nearfield_status nearfield_read_model(const char *path,
                                      const struct nearfield_text_options *text,
                                      const struct nearfield_coordinate_options *coordinates,
                                      const struct nearfield_model_options *model,
                                      struct nearfield_file **out);

// Describes a file.
nearfield_status nearfield_file_describe(const struct nearfield_file *file,
                                         struct nearfield_file_description *out);

// Describes a file's units, its withheld points and its scanners.
nearfield_status nearfield_file_describe_coordinates(const struct nearfield_file *file,
                                                     struct nearfield_coordinates_description *out);

// Describes the parts and the tessellation of a file's mesh.
nearfield_status nearfield_file_describe_parts(const struct nearfield_file *file,
                                               struct nearfield_parts_description *out);

// One of the parts of a file's mesh, by its number from 0.
nearfield_status nearfield_file_part(const struct nearfield_file *file,
                                     size_t number,
                                     struct nearfield_part *out);

// Copies the points or vertices, and the faces. Both have 3 columns.
nearfield_status nearfield_file_copy(const struct nearfield_file *file,
                                     struct nearfield_array points,
                                     struct nearfield_array faces);

// One of a file's attributes, by its number from 0.
nearfield_status nearfield_file_attribute(const struct nearfield_file *file,
                                          size_t number,
                                          struct nearfield_attribute *out);

// Frees what was read, or does nothing with NULL.
void nearfield_file_free(struct nearfield_file *file);

// Makes the closest point on a mesh of each of n x 3 `points` into a vertex, in about linear time.
//
// A closest point within `*snap` of a corner takes that corner, and a point that near an edge
// splits every face of the edge. With NULL the snap is a tenth of the smallest inradius of a face.
// The surface does not move, faces keep their winding, and a closed mesh stays closed.
nearfield_status nearfield_insert_points(struct nearfield_array vertices,
                                         struct nearfield_array faces,
                                         struct nearfield_array points,
                                         const double *snap,
                                         nearfield_device device,
                                         size_t threads,
                                         struct nearfield_insertion **out);

// Describes an insertion.
nearfield_status nearfield_insertion_describe(const struct nearfield_insertion *insertion,
                                              struct nearfield_insertion_description *out);

// Copies the new mesh, in which old vertices keep their numbers. `vertex` is n x 1: the index of
// each point's vertex, missing for a point that is not finite. `changed_faces` is a list of the
// indices of the faces that were made or changed, in ascending order.
nearfield_status nearfield_insertion_copy(const struct nearfield_insertion *insertion,
                                          struct nearfield_array vertices,
                                          struct nearfield_array faces,
                                          struct nearfield_array vertex,
                                          struct nearfield_array changed_faces);

// Frees an insertion, or does nothing with NULL.
void nearfield_insertion_free(struct nearfield_insertion *insertion);

// Prepares a mesh from v x 3 vertices and f x 3 faces. With `threads` 0 there is one for each
// core. A device that is named and cannot be used is an error.
nearfield_status nearfield_mesh_new(struct nearfield_array vertices,
                                    struct nearfield_array faces,
                                    nearfield_device device,
                                    size_t threads,
                                    struct nearfield_mesh **out);

// Prepares the same faces on as many other vertices, and leaves `mesh` as it is. The new mesh gives
// the answers of `nearfield_mesh_new`, but its BVH is only refitted unless that has decayed, and its
// topology is kept unless vertices have parted or met.
nearfield_status nearfield_mesh_moved(const struct nearfield_mesh *mesh,
                                      struct nearfield_array vertices,
                                      struct nearfield_mesh **out);

// Frees a mesh, or does nothing with NULL.
void nearfield_mesh_free(struct nearfield_mesh *mesh);

// Describes a mesh.
nearfield_status nearfield_mesh_describe(const struct nearfield_mesh *mesh,
                                         struct nearfield_mesh_description *out);

// Describes the pieces of a mesh. The first call works them out.
nearfield_status nearfield_mesh_describe_pieces(const struct nearfield_mesh *mesh,
                                                struct nearfield_mesh_pieces *out);

// The rule whose answers `sign` gives on this mesh; AUTO only if no other gives just the same.
nearfield_status nearfield_mesh_sign_rule(const struct nearfield_mesh *mesh,
                                          nearfield_sign sign,
                                          nearfield_sign *out);

// What a user should know of the signs that `sign` gives on this mesh, one warning a line, and
// mostly empty. The text lasts as long as the mesh.
nearfield_status nearfield_mesh_warnings(const struct nearfield_mesh *mesh,
                                         nearfield_sign sign,
                                         const char **out);

// The clearance between two meshes, for each of n poses of the `other`. The device of `mesh` answers.
//
// `transforms` is 4n x 4, as `double poses[n][4][4]` is: rigid matrices, one below the other, that
// multiply the column (x, y, z, 1). With `NEARFIELD_NO_ARRAY`, n is 1 and nothing moves.
nearfield_status nearfield_mesh_clearance(const struct nearfield_mesh *mesh,
                                          const struct nearfield_mesh *other,
                                          struct nearfield_array transforms,
                                          const struct nearfield_clearance *results);

// The n x 1 signed distances of n x 3 points. A point beyond `max_distance` finds nothing; pass
// INFINITY for no limit.
nearfield_status nearfield_mesh_distance(const struct nearfield_mesh *mesh,
                                         struct nearfield_array points,
                                         nearfield_sign sign,
                                         double max_distance,
                                         struct nearfield_array distance);

// As `nearfield_mesh_distance`, with each closest point and its details.
nearfield_status nearfield_mesh_closest(const struct nearfield_mesh *mesh,
                                        struct nearfield_array points,
                                        nearfield_sign sign,
                                        double max_distance,
                                        const struct nearfield_closest *results);

// As `nearfield_mesh_closest`, with the distance's n x 3 `gradient`: the unit vector along which it
// grows. On the surface that is the normal on the positive side.
nearfield_status nearfield_mesh_closest_with_gradient(const struct nearfield_mesh *mesh,
                                                      struct nearfield_array points,
                                                      nearfield_sign sign,
                                                      double max_distance,
                                                      const struct nearfield_closest *results,
                                                      struct nearfield_array gradient);

// The n x 1 generalized winding numbers: 1 inside a closed mesh, 0 outside, a blend near holes.
nearfield_status nearfield_mesh_winding_number(const struct nearfield_mesh *mesh,
                                               struct nearfield_array points,
                                               struct nearfield_array winding_number);

// The winding numbers with a proven error of at most `tolerance`, which is far faster on a mesh
// with many cracks or holes.
nearfield_status nearfield_mesh_winding_number_within(const struct nearfield_mesh *mesh,
                                                      struct nearfield_array points,
                                                      double tolerance,
                                                      struct nearfield_array winding_number);

// n x 1: 1 inside a solid, as the default sign has it, and otherwise 0. On a mesh with no solid, 1
// where the winding number has a magnitude of 0.5 or more.
nearfield_status nearfield_mesh_contains(const struct nearfield_mesh *mesh,
                                         struct nearfield_array points,
                                         struct nearfield_array inside);

// The first hit of each of n rays, on either side of a face. Origins and directions are n x 3, or
// one of them 1 x 3 to serve all the rays.
nearfield_status nearfield_mesh_raycast(const struct nearfield_mesh *mesh,
                                        struct nearfield_array origins,
                                        struct nearfield_array directions,
                                        const struct nearfield_hits *results);

// As `nearfield_mesh_raycast`, but a hit that is nearer than `min_distance` does not count. So a ray
// can leave the surface that it starts on.
nearfield_status nearfield_mesh_raycast_from(const struct nearfield_mesh *mesh,
                                             struct nearfield_array origins,
                                             struct nearfield_array directions,
                                             double min_distance,
                                             const struct nearfield_hits *results);

// Finds every hit of each ray from `min_distance` on, sorted by distance and then by face. A crossing
// at an edge or a vertex counts once, and so does a repeated face.
nearfield_status nearfield_mesh_raycast_all(const struct nearfield_mesh *mesh,
                                            struct nearfield_array origins,
                                            struct nearfield_array directions,
                                            double min_distance,
                                            struct nearfield_all_hits **out);

// The number of hits of all the rays together.
nearfield_status nearfield_all_hits_count(const struct nearfield_all_hits *hits, size_t *out);

// Copies the hits of n rays in CSR form. `results` have a row for each hit, and `offsets` is
// (n + 1) x 1. Those of ray i run from offset i up to, but not including, offset i + 1.
nearfield_status nearfield_all_hits_copy(const struct nearfield_all_hits *hits,
                                         struct nearfield_array offsets,
                                         const struct nearfield_hits *results);

// Frees the hits, or does nothing with NULL.
void nearfield_all_hits_free(struct nearfield_all_hits *hits);

// Finds every pair of the cloud's points within `radius`: once, with the lower index first, or both
// ways if `full`. In a cell, a point is also paired with its own images.
nearfield_status nearfield_cloud_pairs(const struct nearfield_cloud *cloud,
                                       double radius,
                                       bool full,
                                       struct nearfield_pairs **out);

// The number of pairs.
nearfield_status nearfield_pairs_count(const struct nearfield_pairs *pairs, size_t *out);

// Copies the pairs, sorted by `first`, `second` and `shift`. Each array has a row for each, and one
// column, but for `shift`: that has one for each coordinate, and leads to the image of `second`.
nearfield_status nearfield_pairs_copy(const struct nearfield_pairs *pairs,
                                      struct nearfield_array first,
                                      struct nearfield_array second,
                                      struct nearfield_array distance,
                                      struct nearfield_array shift);

// Frees the pairs, or does nothing with NULL.
void nearfield_pairs_free(struct nearfield_pairs *pairs);

// As `nearfield_cloud_new`, for a cloud that repeats. For points of d coordinates, `cell` is one
// length, 1 x d lengths, or d x d with a lattice vector in each row. `periodic` has d flags for those
// along which it repeats, or is NULL for all. Points may lie outside the cell.
//
// Queries then find images. An image is at its point plus the sum of `shift[i]` times vector i, and a
// row may hold several of one point. With no cell, every shift is zero.
nearfield_status nearfield_cloud_new_periodic(struct nearfield_array points,
                                              struct nearfield_array cell,
                                              const bool *periodic,
                                              nearfield_device device,
                                              size_t threads,
                                              struct nearfield_cloud **out);

// Describes a cloud's space.
nearfield_status nearfield_cloud_describe_space(const struct nearfield_cloud *cloud,
                                                struct nearfield_cloud_space *out);

// Why this thread's latest failed call failed, in one line; empty if none has. The text lasts
// until another call fails on this thread.
const char *nearfield_last_error(void);

// The version of the library that is linked, such as "0.1.0".
const char *nearfield_version(void);

// Lists the CPU, and each GPU that CUDA or Vulkan shows: the first `capacity` in `list`, and their
// full number in `out`. This starts their drivers.
nearfield_status nearfield_devices(struct nearfield_device_status *list,
                                   size_t capacity,
                                   size_t *out);

// Fails unless there is room for arrays of so many bytes. A system may grant more than it has, and
// end the process when the pages are touched.
nearfield_status nearfield_check_memory(uint64_t bytes);

// Ends the threads that no call is using, and waits for them. A later call starts them again.
// Nothing needs this but a leak checker, which would take their memory for lost.
void nearfield_stop_threads(void);

// Finds all the points within `radius` of each query, however many they are.
nearfield_status nearfield_cloud_within(const struct nearfield_cloud *cloud,
                                        struct nearfield_array queries,
                                        bool exclude_self,
                                        double radius,
                                        struct nearfield_within **out);

// As `nearfield_cloud_within`, but `radius` is 1 x 1, or n x 1 with one for each query.
nearfield_status nearfield_cloud_within_with(const struct nearfield_cloud *cloud,
                                             struct nearfield_array queries,
                                             bool exclude_self,
                                             struct nearfield_array radius,
                                             struct nearfield_within **out);

// The number of neighbours of all the queries together.
nearfield_status nearfield_within_pairs(const struct nearfield_within *within, size_t *out);

// Copies the neighbours of n queries in CSR form. `distance` and `index` are pairs x 1, and
// `offsets` is (n + 1) x 1. Row i runs from offset i up to, but not including, offset i + 1.
nearfield_status nearfield_within_copy(const struct nearfield_within *within,
                                       struct nearfield_array offsets,
                                       struct nearfield_array distance,
                                       struct nearfield_array index);

// Copies the shift of each image that was found: pairs x d, for points of d coordinates.
nearfield_status nearfield_within_copy_shifts(const struct nearfield_within *within,
                                              struct nearfield_array shift);

// Frees the neighbours, or does nothing with NULL.
void nearfield_within_free(struct nearfield_within *within);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* NEARFIELD_H */
