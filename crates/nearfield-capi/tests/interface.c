// Uses the installed header and library as a C program does. `.ci/c` builds and runs it.

#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <nearfield.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == NEARFIELD_OK)
#define FAILS(call, error, words) EXPECT((call) == NEARFIELD_ERROR_##error && strstr(nearfield_last_error(), words))
#define SAME(array, type, ...) EXPECT(memcmp(array, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})) == 0)
#define DOUBLES(data, rows, columns) nearfield_rows(data, NEARFIELD_FLOAT64, rows, columns)
#define INTS(data, rows, columns) nearfield_rows(data, NEARFIELD_INT32, rows, columns)
#define NONE NEARFIELD_NO_ARRAY
#define AUTO NEARFIELD_SIGN_AUTO

static void expect(bool holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, nearfield_last_error());
        exit(1);
    }
}

static const double CORNERS[4][3] = {{0, 0, 0}, {4, 0, 0}, {0, 4, 0}, {0, 0, 4}};
static const int32_t SIDES[4][3] = {{0, 2, 1}, {0, 1, 3}, {0, 3, 2}, {1, 2, 3}};
static const double POINTS[3][3] = {{1, 1, -2}, {7, 0, -4}, {1, 1, 0.5}};

static nearfield_mesh *tetrahedron(nearfield_device device) {
    nearfield_mesh *mesh;
    OK(nearfield_mesh_new(DOUBLES(CORNERS, 4, 3), INTS(SIDES, 4, 3), device, 0, &mesh));
    return mesh;
}

static void inside_and_rays(const nearfield_mesh *mesh) {
    double distance[3] = {0};
    int32_t face[3] = {0};
    bool flags[3] = {0};
    OK(nearfield_mesh_winding_number(mesh, DOUBLES(POINTS, 3, 3), DOUBLES(distance, 3, 1)));
    EXPECT(distance[0] == 0 && distance[2] == 1);
    OK(nearfield_mesh_winding_number_within(mesh, DOUBLES(POINTS, 3, 3), 0.01, DOUBLES(distance, 3, 1)));
    EXPECT(distance[0] == 0 && distance[2] == 1);
    OK(nearfield_mesh_contains(mesh, DOUBLES(POINTS, 3, 3), nearfield_rows(flags, NEARFIELD_UINT8, 3, 1)));
    SAME(flags, bool, false, false, true);

    nearfield_hits hits = {.distance = DOUBLES(distance, 3, 1), .face = INTS(face, 3, 1)};
    hits.face.base = 1;
    OK(nearfield_mesh_raycast(mesh, DOUBLES(POINTS, 3, 3), DOUBLES(CORNERS[3], 1, 3), &hits));
    EXPECT(distance[0] == 2 && isnan(distance[1]) && distance[2] == 1.5);
    SAME(face, int32_t, 1, 0, 4);
    OK(nearfield_mesh_raycast_from(mesh, DOUBLES(POINTS, 3, 3), DOUBLES(CORNERS[3], 1, 3), 3, &hits));
    SAME(face, int32_t, 4, 0, 0);

    nearfield_all_hits *all;
    size_t count;
    int32_t offsets[4] = {0};
    FAILS(nearfield_mesh_raycast_all(mesh, DOUBLES(POINTS, 3, 3), DOUBLES(POINTS, 3, 3), -1, &all), ARGUMENT, "min_distance");
    OK(nearfield_mesh_raycast_all(mesh, DOUBLES(POINTS, 3, 3), DOUBLES(CORNERS[3], 1, 3), 0, &all));
    OK(nearfield_all_hits_count(all, &count));
    EXPECT(count == 3);
    FAILS(nearfield_all_hits_copy(all, INTS(offsets, 3, 1), &hits), ARGUMENT, "offsets must be 4 x 1");
    OK(nearfield_all_hits_copy(all, INTS(offsets, 4, 1), &hits));
    SAME(offsets, int32_t, 0, 2, 2, 3);
    SAME(distance, double, 2, 4, 1.5);
    SAME(face, int32_t, 1, 4, 4);
    nearfield_all_hits_free(all);
}

static void clearance(const nearfield_mesh *mesh) {
    double poses[2][4][4] = {{{1, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 1, -6}, {0, 0, 0, 1}},
                             {{1, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 1, -3}, {0, 0, 0, 1}}};
    double distance[2] = {0}, point[6] = {0}, other_point[6] = {0};
    int32_t face[2] = {0};
    bool intersects[2] = {0};
    nearfield_clearance found = {DOUBLES(distance, 2, 1), DOUBLES(point, 2, 3), DOUBLES(other_point, 2, 3),
                                 INTS(face, 2, 1), NONE, nearfield_rows(intersects, NEARFIELD_UINT8, 2, 1)};
    OK(nearfield_mesh_clearance(mesh, mesh, DOUBLES(poses, 8, 4), &found));
    SAME(distance, double, 2, 0);
    SAME(intersects, bool, false, true);
    EXPECT(face[0] == 0 && point[0] == 1 && point[2] == 0 && other_point[2] == -2);
    OK(nearfield_mesh_clearance(mesh, mesh, NONE, &(nearfield_clearance){.distance = DOUBLES(distance, 1, 1)}));
    EXPECT(distance[0] == 0);
    FAILS(nearfield_mesh_clearance(mesh, mesh, DOUBLES(poses, 2, 16), &found), ARGUMENT, "4n x 4");
    FAILS(nearfield_mesh_clearance(mesh, mesh, DOUBLES(poses, 7, 4), &found), ARGUMENT, "not 7 x 4");
    poses[1][0][0] = 2;
    FAILS(nearfield_mesh_clearance(mesh, mesh, DOUBLES(poses, 8, 4), &found), ARGUMENT, "transform[1] is not rigid");
}

static void mesh_queries(nearfield_device device) {
    nearfield_mesh *mesh = tetrahedron(device);
    double distance[3], point[9], weights[9], normal[9];
    int32_t face[3], feature[3];
    bool flags[3];
    OK(nearfield_mesh_distance(mesh, DOUBLES(POINTS, 3, 3), AUTO, INFINITY, DOUBLES(distance, 3, 1)));
    SAME(distance, double, 2, 5, -0.5);

    nearfield_array bools = nearfield_rows(flags, NEARFIELD_UINT8, 3, 1);
    nearfield_closest all = {DOUBLES(distance, 3, 1), DOUBLES(point, 3, 3), INTS(face, 3, 1), DOUBLES(weights, 3, 3),
                             DOUBLES(normal, 3, 3), INTS(feature, 3, 1), bools};
    OK(nearfield_mesh_closest(mesh, DOUBLES(POINTS, 3, 3), NEARFIELD_SIGN_NONE, 2, &all));
    EXPECT(distance[0] == 2 && isnan(distance[1]) && distance[2] == 0.5 && normal[2] == -1 && !flags[0]);
    SAME(point, double, 1, 1, 0);
    SAME(weights, double, 0.5, 0.25, 0.25);
    SAME(face, int32_t, 0, -1, 0);
    SAME(feature, int32_t, 2, -1, 2);
    double gradient[3][3] = {{0}};
    OK(nearfield_mesh_closest_with_gradient(mesh, DOUBLES(POINTS, 3, 3), AUTO, INFINITY, &all, DOUBLES(gradient, 3, 3)));
    EXPECT(gradient[0][2] == -1 && gradient[1][0] == 0.6 && gradient[1][2] == -0.8 && gradient[2][2] == -1);

    inside_and_rays(mesh);
    if (device != NEARFIELD_DEVICE_VULKAN) clearance(mesh);

    nearfield_mesh_description about;
    nearfield_sign rule;
    OK(nearfield_mesh_describe(mesh, &about));
    EXPECT(about.closed && about.triangles == 4 && about.max[2] == 4 && about.device == device);
    nearfield_mesh_pieces pieces;
    OK(nearfield_mesh_describe_pieces(mesh, &pieces));
    EXPECT(pieces.solid && pieces.solids == 1 && pieces.sheets + pieces.holes == 0 && !pieces.self_intersecting);
    OK(nearfield_mesh_sign_rule(mesh, AUTO, &rule));
    EXPECT(rule == NEARFIELD_SIGN_WINDING);

    const double lowered[4][3] = {{0, 0, -1}, {4, 0, -1}, {0, 4, -1}, {0, 0, 3}};
    nearfield_mesh *moved;
    EXPECT(nearfield_mesh_moved(mesh, DOUBLES(lowered, 3, 3), &moved) != NEARFIELD_OK && !moved);
    EXPECT(strstr(nearfield_last_error(), "cannot be moved to 3"));
    OK(nearfield_mesh_moved(mesh, DOUBLES(lowered, 4, 3), &moved));
    nearfield_mesh_free(mesh);
    OK(nearfield_mesh_distance(moved, DOUBLES(POINTS, 1, 3), AUTO, INFINITY, DOUBLES(distance, 1, 1)));
    EXPECT(distance[0] == 1);
    nearfield_mesh_free(moved);
}

static void cloud_queries(nearfield_device device) {
    const float points[3][3] = {{0, 0, 0}, {3, 4, 0}, {3, 0, 0}};
    const double above[3] = {2, 1, 2}, below[3] = {0, 0, -9};
    double distance[9];
    int32_t index[6], count[4];
    nearfield_cloud *cloud;
    OK(nearfield_cloud_new(nearfield_rows(points, NEARFIELD_FLOAT32, 3, 3), device, 1, &cloud));

    nearfield_array by_column = nearfield_columns(index, NEARFIELD_INT32, 3, 2);
    OK(nearfield_cloud_nearest(cloud, NONE, true, 2, 4, DOUBLES(distance, 3, 2), by_column, INTS(count, 3, 1)));
    SAME(distance, double, 3, INFINITY, 4, INFINITY, 3, 4);
    SAME(index, int32_t, 2, 2, 0, -1, -1, 1);
    SAME(count, int32_t, 1, 1, 2);
    OK(nearfield_cloud_count_within(cloud, NONE, false, 3, INTS(count, 3, 1)));
    SAME(count, int32_t, 2, 1, 2);
    OK(nearfield_cloud_normals(cloud, DOUBLES(above, 1, 3), 16, INFINITY, below, NULL, DOUBLES(distance, 1, 3)));
    SAME(distance, double, 0, 0, -1);
    OK(nearfield_cloud_distance(cloud, DOUBLES(above, 1, 3), INFINITY, 3, DOUBLES(distance, 1, 1)));
    EXPECT(distance[0] == 2);
    FAILS(nearfield_cloud_count_within(cloud, DOUBLES(above, 1, 3), true, 1, NONE), ARGUMENT, "exclude_self");
    FAILS(nearfield_cloud_normals(cloud, NONE, 16, INFINITY, below, above, NONE), ARGUMENT, "not both");
    FAILS(nearfield_cloud_nearest(cloud, NONE, false, 0, 1, NONE, NONE, NONE), ARGUMENT, "k must");
    FAILS(nearfield_cloud_nearest(cloud, NONE, false, SIZE_MAX, 1, NONE, NONE, NONE), MEMORY, "more memory");

    nearfield_cloud_description about;
    nearfield_within *within;
    size_t pairs;
    OK(nearfield_cloud_describe(cloud, &about));
    OK(nearfield_cloud_within(cloud, NONE, true, 4, &within));
    nearfield_cloud_free(cloud);
    OK(nearfield_within_pairs(within, &pairs));
    EXPECT(about.points == 3 && about.device == device && pairs == 4);
    OK(nearfield_within_copy(within, INTS(count, 4, 1), DOUBLES(distance, 4, 1), INTS(index, 4, 1)));
    SAME(count, int32_t, 0, 1, 2, 4);
    SAME(index, int32_t, 2, 2, 0, 1);
    SAME(distance, double, 3, 4, 3, 4);
    nearfield_within_free(within);
}

static void points_on_a_line(nearfield_device device) {
    const double line[3] = {0, 3, 4}, radii[3] = {3, 0, 4};
    int32_t index[6] = {0}, count[4] = {0}, shift[6] = {9};
    nearfield_cloud *cloud;
    OK(nearfield_cloud_new(DOUBLES(line, 3, 1), device, 1, &cloud));
    OK(nearfield_cloud_farthest(cloud, 3, 1, INTS(index, 3, 1)));
    SAME(index, int32_t, 1, 0, 2);
    FAILS(nearfield_cloud_farthest(cloud, 4, 0, NONE), ARGUMENT, "count must");
    OK(nearfield_cloud_count_within_with(cloud, NONE, false, DOUBLES(radii, 3, 1), INTS(count, 3, 1)));
    SAME(count, int32_t, 2, 1, 3);
    OK(nearfield_cloud_nearest_with(cloud, DOUBLES(line, 3, 1), false, 2, DOUBLES(radii, 3, 1), NONE, INTS(index, 3, 2),
                                    NONE, INTS(shift, 3, 2)));
    SAME(index, int32_t, 0, 1, 1, -1, 2, 1);
    SAME(shift, int32_t, 0, 0, 0, 0, 0, 0);
    FAILS(nearfield_cloud_count_within_with(cloud, NONE, false, DOUBLES(radii, 2, 1), NONE), ARGUMENT, "3 queries");
    FAILS(nearfield_cloud_count_within(cloud, DOUBLES(line, 1, 3), false, 1, NONE), ARGUMENT, "queries must be n x 1");
    FAILS(nearfield_cloud_distance(cloud, DOUBLES(line, 3, 1), 1, 3, NONE), ARGUMENT, "three coordinates");
    nearfield_cloud_free(cloud);
}

static void periodic_cells(nearfield_device device) {
    const double points[2][2] = {{0, 0}, {3, 0}}, vectors[2][2] = {{4, 0}, {1, 2}}, radius = 3;
    double distance[2] = {0};
    int32_t second[2] = {0}, shift[6] = {0};
    uint8_t small[4] = {0};
    nearfield_cloud *cloud;
    FAILS(nearfield_cloud_new_periodic(DOUBLES(points, 2, 2), DOUBLES(points, 2, 2), NULL, device, 1, &cloud), ARGUMENT, "flat");
    OK(nearfield_cloud_new_periodic(DOUBLES(points, 2, 2), DOUBLES(vectors, 2, 2), (bool[]){true, false}, device, 1, &cloud));
    nearfield_cloud_space space;
    OK(nearfield_cloud_describe_space(cloud, &space));
    EXPECT(space.axes == 2 && space.has_cell && space.periodic[0] && !space.periodic[1] && space.cell[1][0] == 1);
    // A point has more images than the cloud has points.
    nearfield_array bytes = nearfield_rows(small, NEARFIELD_UINT8, 2, 1);
    FAILS(nearfield_cloud_count_within(cloud, NONE, false, 1000, bytes), ARGUMENT, "holds 0 to 1001");

    nearfield_within *within;
    OK(nearfield_cloud_within_with(cloud, DOUBLES(points, 1, 2), false, DOUBLES(&radius, 1, 1), &within));
    OK(nearfield_within_copy_shifts(within, INTS(shift, 3, 2)));
    SAME(shift, int32_t, 0, 0, -1, 0, 0, 0);
    nearfield_within_free(within);

    nearfield_pairs *pairs;
    size_t count;
    OK(nearfield_cloud_pairs(cloud, radius, false, &pairs));
    nearfield_cloud_free(cloud);
    OK(nearfield_pairs_count(pairs, &count));
    bytes = nearfield_rows(small, NEARFIELD_UINT8, 2, 2);
    FAILS(nearfield_pairs_copy(pairs, NONE, INTS(second, 2, 1), NONE, bytes), ARGUMENT, "holds -1 to 0");
    EXPECT(count == 2 && second[0] == 0);
    OK(nearfield_pairs_copy(pairs, NONE, INTS(second, 2, 1), DOUBLES(distance, 2, 1), INTS(shift, 2, 2)));
    SAME(second, int32_t, 1, 1);
    SAME(distance, double, 1, 3);
    SAME(shift, int32_t, -1, 0, 0, 0);
    nearfield_pairs_free(pairs);
}

static void insertion(nearfield_device device) {
    nearfield_insertion *made;
    nearfield_insertion_description size;
    int32_t faces[18], vertex[3], changed[3];
    double vertices[15];
    nearfield_array points = DOUBLES(POINTS, 3, 3), new_vertices = DOUBLES(vertices, 5, 3);
    OK(nearfield_insert_points(DOUBLES(CORNERS, 4, 3), INTS(SIDES, 4, 3), points, NULL, device, 0, &made));
    OK(nearfield_insertion_describe(made, &size));
    EXPECT(size.vertices == 5 && size.faces == 6 && size.changed_faces == 3);
    OK(nearfield_insertion_copy(made, new_vertices, INTS(faces, 6, 3), INTS(vertex, 3, 1), INTS(changed, 3, 1)));
    SAME(vertices + 12, double, 1, 1, 0);
    SAME(faces + 3, int32_t, 0, 1, 3);
    SAME(vertex, int32_t, 4, 1, 4);
    SAME(changed, int32_t, 0, 4, 5);
    nearfield_insertion_free(made);
}

static void layouts(const nearfield_mesh *mesh) {
    const int8_t by_column[] = {1, 7, 1, 0, -2, -4};
    char packed[1 + sizeof POINTS];
    memcpy(packed + 1, POINTS, sizeof POINTS);
    nearfield_array backwards = DOUBLES(POINTS[1], 2, 3);
    backwards.row_stride = -backwards.row_stride;
    nearfield_array bytes = nearfield_columns(by_column, NEARFIELD_INT8, 2, 3);
    nearfield_array inputs[] = {bytes, DOUBLES(packed + 1, 2, 3), backwards};
    for (int i = 0; i < 3; i++) {
        float found[2];
        OK(nearfield_mesh_distance(mesh, inputs[i], AUTO, INFINITY, nearfield_rows(found, NEARFIELD_FLOAT32, 2, 1)));
        EXPECT(found[i == 2] == 2 && found[i != 2] == 5);
    }
    OK(nearfield_mesh_distance(mesh, DOUBLES(NULL, 0, 3), AUTO, INFINITY, DOUBLES(NULL, 0, 1)));

    // So many results are written by several threads, here over their own queries.
    enum { MANY = 50000 };
    double(*points)[3] = malloc(MANY * sizeof *points);
    for (int i = 0; i < MANY; i++) memcpy(points[i], (double[]){1 + i / 65536.0, 1, -1}, sizeof *points);
    nearfield_closest moved = {.point = DOUBLES(points, MANY, 3)};
    OK(nearfield_mesh_closest(mesh, moved.point, AUTO, INFINITY, &moved));
    for (int i = 0; i < MANY; i++) EXPECT(points[i][0] == 1 + i / 65536.0 && points[i][2] == 0);
    free(points);
}

static void bad_meshes(void) {
    nearfield_array corners = DOUBLES(CORNERS, 4, 3), from_one = INTS(SIDES, 4, 3);
    nearfield_mesh *mesh = (nearfield_mesh *)&corners;
    from_one.base = 1;
    FAILS(nearfield_mesh_new(corners, from_one, 0, 0, &mesh), MESH, "face 1 names vertex 0, but there are 4");
    EXPECT(mesh == NULL);
    FAILS(nearfield_mesh_new(corners, DOUBLES(((double[]){0, 1, 2.5}), 1, 3), 0, 0, &mesh), MESH, "no whole number");
    FAILS(nearfield_mesh_new(corners, INTS(((int32_t[]){0, 1, -1}), 1, 3), 0, 0, &mesh), MESH, "vertex -1");
    FAILS(nearfield_mesh_new(corners, INTS(NULL, 0, 3), 0, 0, &mesh), MESH, "no face");
    FAILS(nearfield_mesh_new(corners, INTS(SIDES, 3, 4), 0, 0, &mesh), ARGUMENT, "faces must be n x 3, not 3 x 4");
    FAILS(nearfield_mesh_new(DOUBLES(CORNERS, 3, 4), INTS(SIDES, 4, 3), 0, 0, &mesh), ARGUMENT, "transposed");
    FAILS(nearfield_mesh_new(NONE, INTS(SIDES, 4, 3), 0, 0, &mesh), ARGUMENT, "vertices must be given");
    FAILS(nearfield_mesh_new(corners, INTS(SIDES, 4, 3), 9, 0, &mesh), ARGUMENT, "NEARFIELD_DEVICE_");
    FAILS(nearfield_mesh_new(corners, INTS(SIDES, 4, 3), 0, 0, NULL), ARGUMENT, "NULL");
    nearfield_mesh_free(NULL);

    const char *warnings;
    const int32_t inwards[4][3] = {{0, 1, 2}, {0, 3, 1}, {0, 2, 3}, {1, 3, 2}};
    OK(nearfield_mesh_new(corners, INTS(inwards, 4, 3), 0, 0, &mesh));
    OK(nearfield_mesh_warnings(mesh, AUTO, &warnings));
    EXPECT(strstr(warnings, "inside out"));
    nearfield_mesh_free(mesh);
}

static void bad_queries(const nearfield_mesh *mesh) {
    double out[3] = {7, 7, 7};
    nearfield_array points = DOUBLES(POINTS, 3, 3), results = DOUBLES(out, 3, 1), overlapping = results, flat = points;
    overlapping.row_stride = flat.column_stride = 0;
    FAILS(nearfield_mesh_distance(NULL, points, AUTO, 1, results), ARGUMENT, "mesh must not be NULL");
    FAILS(nearfield_mesh_distance(mesh, DOUBLES(NULL, 3, 3), AUTO, 1, results), ARGUMENT, "NULL data");
    FAILS(nearfield_mesh_distance(mesh, DOUBLES(POINTS, SIZE_MAX, 3), AUTO, 1, NONE), ARGUMENT, "cannot fit");
    FAILS(nearfield_mesh_distance(mesh, nearfield_rows(POINTS, 99, 3, 3), AUTO, 1, results), ARGUMENT, "not 99");
    FAILS(nearfield_mesh_distance(mesh, flat, AUTO, 1, results), ARGUMENT, "column_stride");
    FAILS(nearfield_mesh_distance(mesh, points, -1, 1, results), ARGUMENT, "NEARFIELD_SIGN_");
    FAILS(nearfield_mesh_distance(mesh, points, AUTO, NAN, results), ARGUMENT, "max_distance");
    FAILS(nearfield_mesh_distance(mesh, points, AUTO, 1, DOUBLES(out, 2, 1)), ARGUMENT, "must be 3 x 1, not 2 x 1");
    FAILS(nearfield_mesh_distance(mesh, points, AUTO, 1, INTS(out, 3, 1)), ARGUMENT, "NEARFIELD_FLOAT64");
    FAILS(nearfield_mesh_distance(mesh, points, AUTO, 1, overlapping), ARGUMENT, "strides");
    nearfield_closest signless = {.distance = results, .face = nearfield_rows(out, NEARFIELD_UINT8, 3, 1)};
    FAILS(nearfield_mesh_closest(mesh, points, AUTO, 1, &signless), ARGUMENT, "holds -1 to 3");
    FAILS(nearfield_mesh_raycast(mesh, points, DOUBLES(POINTS, 2, 3), &(nearfield_hits){0}), ARGUMENT, "as many");
    FAILS(nearfield_check_memory(UINT64_MAX), MEMORY, "more memory");
    SAME(out, double, 7, 7, 7);
}

static void files(void) {
    FILE *text = fopen("points.csv", "w");
    fputs("a scan\nid;a;b;c;heat\n007;1,5;2;3;20,5\n", text);
    fclose(text);
    nearfield_text_options options = {{"c", "b", "a"}, (const char *[]){"id", NULL}, "comma", ";", 1};
    nearfield_file *file;
    nearfield_file_description about;
    nearfield_attribute id, heat;
    double point[3];
    FAILS(nearfield_read("absent.ply", NULL, &file), FILE, "absent.ply");
    OK(nearfield_read("points.csv", &options, &file));
    OK(nearfield_file_describe(file, &about));
    EXPECT(!about.is_mesh && about.points == 1 && about.attributes == 2 && !*about.crs);
    OK(nearfield_file_copy(file, DOUBLES(point, 1, 3), NONE));
    SAME(point, double, 3, 2, 1.5);
    OK(nearfield_file_attribute(file, 0, &id));
    OK(nearfield_file_attribute(file, 1, &heat));
    EXPECT(id.type == NEARFIELD_TEXT && !strcmp(*(const char *const *)id.values, "007"));
    EXPECT(heat.type == NEARFIELD_FLOAT64 && !strcmp(heat.name, "heat") && *(const double *)heat.values == 20.5);
    FAILS(nearfield_file_attribute(file, 2, &id), ARGUMENT, "below 2");
    nearfield_file_free(file);
}

static void put_bytes(unsigned char *at, uint64_t value, int count) {
    for (int i = 0; i < count; i++) at[i] = (unsigned char)(value >> 8 * i);
}

// Writes LAS 1.2 with three GeoTIFF keys and the points (10, 20, 100) and, withheld, (30, 40, 200).
static void write_las(const char *path, const uint16_t keys[3][2]) {
    enum { RECORD = 227, KEYS = RECORD + 54, FIRST = KEYS + 32, SIZE = 20 };
    unsigned char bytes[FIRST + 2 * SIZE] = "LASF";
    const int fields[][3] = {
        {24, 0x201, 2}, {94, RECORD, 2}, {96, FIRST, 4}, {100, 1, 4}, {105, SIZE, 2}, {107, 2, 4},
        {RECORD + 18, 34735, 2}, {RECORD + 20, 32, 2}, {KEYS, 0x10001, 4}, {KEYS + 6, 3, 2},
        {FIRST, 10, 4}, {FIRST + 4, 20, 4}, {FIRST + 8, 100, 4},
        {FIRST + SIZE, 30, 4}, {FIRST + SIZE + 4, 40, 4}, {FIRST + SIZE + 8, 200, 4}, {FIRST + SIZE + 15, 0x80, 1},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) put_bytes(bytes + fields[i][0], fields[i][1], fields[i][2]);
    memcpy(bytes + 131, (double[]){1, 1, 1, 0, 0, 0, 30, 10, 40, 20, 200, 100}, 12 * sizeof(double));
    strcpy((char *)bytes + RECORD + 2, "LASF_Projection");
    for (int i = 0; i < 3; i++) memcpy(bytes + KEYS + 8 + 8 * i, (uint16_t[]){keys[i][0], 0, 1, keys[i][1]}, 8);
    FILE *file = fopen(path, "wb");
    EXPECT(fwrite(bytes, sizeof bytes, 1, file) == 1 && fclose(file) == 0);
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    EXPECT(fputs(text, file) >= 0 && fclose(file) == 0);
}

#define WITH(...) (&(nearfield_coordinate_options){__VA_ARGS__})

// Reads two points. It checks their unit, and that the warnings hold some words or, for NULL, are none.
static nearfield_coordinates_description read_two(const char *path, const nearfield_coordinate_options *options,
                                                  const char *unit, const char *words, double points[6]) {
    nearfield_file *file;
    nearfield_file_description size;
    nearfield_coordinates_description about;
    OK(nearfield_read_with(path, NULL, options, &file));
    OK(nearfield_file_copy(file, DOUBLES(points, 2, 3), NONE));
    OK(nearfield_file_describe(file, &size));
    OK(nearfield_file_describe_coordinates(file, &about));
    EXPECT(!strcmp(about.unit, unit) && !isnan(about.metres) == !!*unit);
    EXPECT(words ? strstr(size.warnings, words) != NULL : !*size.warnings);
    nearfield_file_free(file);
    return about;
}

static void units_and_flags(void) {
    const char *mixed = "Höhe in Fuß 点群.las";
    write_las(mixed, (const uint16_t[3][2]){{3072, 26910}, {3076, 9001}, {4099, 9002}});
    write_las("feet.las", (const uint16_t[3][2]){{3072, 2992}, {3076, 9002}, {4099, 9002}});
    write_las("globe.las", (const uint16_t[3][2]){{1024, 2}, {2048, 4326}, {4099, 9001}});
    write_text("bare.xyz", "1 2 3\n4 5 6\n");
    nearfield_file *file;
    double points[6];

    nearfield_coordinates_description first = read_two(mixed, NULL, "m", "点群.las: heights are converted from ft to m", points);
    SAME(points, double, 10, 20, 100 * 0.3048);
    EXPECT(isnan(points[3]) && isnan(points[4]) && isnan(points[5]) && first.withheld == 1 && !first.is_geographic);
    SAME(first.stored_metres, double, 1, 0.3048);
    nearfield_coordinates_description bare = read_two("bare.xyz", NULL, "", "before it was converted to m", points);
    read_two("bare.xyz", NULL, "", NULL, points);
    read_two("bare.xyz", WITH(.units_of = &first), "m", NULL, points);
    SAME(points, double, 1, 2, 3 * 0.3048);
    read_two("bare.xyz", WITH(.units_of = &first, .unit = "km"), "m", NULL, points);
    SAME(points, double, 1000, 2000, 3000);
    read_two("feet.las", NULL, "ft", "it is in ft, but the file read before it", points);
    read_two("feet.las", WITH(.units_of = &first), "m", "withheld points are read as NaN: 1", points);
    SAME(points, double, 10 * 0.3048, 20 * 0.3048, 100 * 0.3048);
    read_two(mixed, WITH(.unit = "feet"), "ft", "withheld", points);
    EXPECT(fabs(points[0] - 10 / 0.3048) < 1e-13 && points[2] == 100);
    FAILS(nearfield_read_with(mixed, NULL, WITH(.units_of = &bare), &file), FILE, "read this file first");
    FAILS(nearfield_read_with(mixed, NULL, WITH(.unit = "kg"), &file), ARGUMENT, "kg");

    nearfield_coordinates_description stored = read_two(mixed, WITH(.as_stored = true), "", NULL, points);
    SAME(points, double, 10, 20, 100, 30, 40, 200);
    FAILS(nearfield_read_with(mixed, NULL, WITH(.units_of = &stored), &file), ARGUMENT, "two units");
    FAILS(nearfield_read_with(mixed, NULL, WITH(.unit = "m", .as_stored = true), &file), ARGUMENT, "as stored");

    FAILS(nearfield_read("globe.las", NULL, &file), FILE, "allow_degrees");
    EXPECT(read_two("globe.las", WITH(.allow_degrees = true), "", "withheld", points).is_geographic);
    EXPECT(points[0] == 10 && points[2] == 100 && isnan(points[3]));
}

static void parts(void) {
    write_text("two.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\ng floor\nf 1 2 3\ng wall\nf 1 2 4\nf 1 4 3\n");
    nearfield_file *file;
    nearfield_parts_description about;
    nearfield_part part;
    OK(nearfield_read("two.obj", NULL, &file));
    OK(nearfield_file_describe_parts(file, &about));
    EXPECT(about.parts == 2 && about.face_part[0] == 0 && about.face_part[2] == 1 && isnan(about.tessellation));
    OK(nearfield_file_part(file, 1, &part));
    EXPECT(!strcmp(part.name, "wall") && !*part.type && !*part.guid && !*part.storey);
    FAILS(nearfield_file_part(file, 2, &part), ARGUMENT, "below 2");
    nearfield_file_free(file);

    nearfield_model_options options = {.skip_parts = (const char *[]){"W*", NULL}};
    nearfield_file_description size;
    OK(nearfield_read_model("two.obj", NULL, NULL, &options, &file));
    OK(nearfield_file_describe(file, &size));
    EXPECT(size.faces == 1 && size.points == 3);
    nearfield_file_free(file);
    options.parts = (const char *[]){"roof", NULL};
    FAILS(nearfield_read_model("two.obj", NULL, NULL, &options, &file), FILE, "roof");
    options.tessellation = -1;
    FAILS(nearfield_read_model("two.obj", NULL, NULL, &options, &file), ARGUMENT, "tessellation");
}

static void scanners(void) {
    write_text("scan.pcd", "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 1\nHEIGHT 1\n"
                           "VIEWPOINT 1 2 3 1 0 0 0\nPOINTS 1\nDATA ascii\n7 8 9\n");
    nearfield_file *file;
    nearfield_coordinates_description about, metres = {.metres = 1, .stored_metres = {1, 1}};
    OK(nearfield_read_with("scan.pcd", NULL, WITH(.units_of = &metres, .unit = "km"), &file));
    OK(nearfield_file_describe_coordinates(file, &about));
    EXPECT(about.scanners == 1 && !strcmp(about.stored_units[0], "km"));
    SAME(about.scanner_positions, double, 1000, 2000, 3000);
    nearfield_file_free(file);
}

static void vulkan(void) {
    cloud_queries(NEARFIELD_DEVICE_VULKAN);
    mesh_queries(NEARFIELD_DEVICE_VULKAN);
}

static int cancel_at_zero(void *polls_left) {
    return --*(int *)polls_left <= 0;
}

static void *cancellation(void *unused) {
    // The brute force has 10^11 pairs to try, so a call ends only if it is cancelled.
    enum { MANY = 1 << 17, REPEATS = 1 << 20 };
    float(*points)[3] = calloc(MANY, sizeof *points);
    int32_t *count = calloc(REPEATS, sizeof *count);
    for (int i = 0; i < MANY; i++) points[i][0] = i;
    nearfield_array one = nearfield_rows(points, NEARFIELD_FLOAT32, 1, 3), repeated = one;
    repeated.rows = REPEATS;
    repeated.row_stride = 0;
    nearfield_cloud *cloud;
    OK(nearfield_cloud_new(nearfield_rows(points, NEARFIELD_FLOAT32, MANY, 3), NEARFIELD_DEVICE_BRUTE, 0, &cloud));

    int polls_left = 3;
    nearfield_set_cancel_callback(cancel_at_zero, &polls_left);
    FAILS(nearfield_cloud_count_within(cloud, repeated, false, 2, INTS(count, REPEATS, 1)), CANCELLED, "cancelled");
    EXPECT(polls_left == 0 && count[0] == 0);
    nearfield_within *within = (nearfield_within *)&one;
    FAILS(nearfield_cloud_within(cloud, repeated, false, 2, &within), CANCELLED, "cancelled");
    EXPECT(polls_left == -1 && within == NULL);

    // The index still answers, under a callback that lets it and under none.
    polls_left = INT32_MAX;
    OK(nearfield_cloud_count_within(cloud, one, false, 2, INTS(count, 1, 1)));
    polls_left = 0;
    nearfield_set_cancel_callback(NULL, NULL);
    OK(nearfield_cloud_count_within(cloud, one, false, 4, INTS(count + 1, 1, 1)));
    EXPECT(polls_left == 0 && count[0] == 3 && count[1] == 5);

    nearfield_set_cancel_callback(cancel_at_zero, &polls_left);
    nearfield_cloud_free(cloud);
    EXPECT(polls_left == 0);
    free(count);
    free(points);
    return unused;
}

static void *share(void *mesh) {
    EXPECT(!*nearfield_last_error());
    for (int i = 0; i < 20; i++) {
        double distance[3];
        OK(nearfield_mesh_distance(mesh, DOUBLES(POINTS, 3, 3), AUTO, INFINITY, DOUBLES(distance, 3, 1)));
        SAME(distance, double, 2, 5, -0.5);
        FAILS(nearfield_mesh_distance(mesh, NONE, AUTO, 1, NONE), ARGUMENT, "points must be given");
        nearfield_stop_threads();
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "vulkan") == 0) {
        vulkan();
        return 0;
    }
    EXPECT(strcmp(nearfield_version(), NEARFIELD_VERSION) == 0);
    nearfield_device_status list[2];
    size_t count;
    OK(nearfield_devices(list, 2, &count));
    EXPECT(count >= 2 && list[0].available && strstr(list[0].description, "threads"));
    EXPECT(list[1].device == NEARFIELD_DEVICE_CUDA && (list[1].available || !getenv("NEARFIELD_REQUIRE_CUDA")));
    for (nearfield_device device = NEARFIELD_DEVICE_CPU; device <= NEARFIELD_DEVICE_BRUTE; device++) {
        if (device == NEARFIELD_DEVICE_CUDA && !list[1].available) {
            nearfield_cloud *cloud;
            FAILS(nearfield_cloud_new(DOUBLES(POINTS, 3, 3), device, 0, &cloud), DEVICE, "cuda");
            continue;
        }
        mesh_queries(device);
        cloud_queries(device);
        points_on_a_line(device);
        periodic_cells(device);
        insertion(device);
    }
    // valgrind would report on the driver, so this runs with no loader.
    nearfield_cloud *none;
    FAILS(nearfield_cloud_new(DOUBLES(POINTS, 3, 3), NEARFIELD_DEVICE_VULKAN, 0, &none), DEVICE, "vulkan: ");

    nearfield_mesh *mesh = tetrahedron(NEARFIELD_DEVICE_AUTO);
    bad_meshes();
    bad_queries(mesh);
    layouts(mesh);
    units_and_flags();
    scanners();
    parts();
    files();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) EXPECT(pthread_create(&threads[i], NULL, share, mesh) == 0);
    for (int i = 0; i < 4; i++) EXPECT(pthread_join(threads[i], NULL) == 0);

    // This thread's callback is not asked about the calls of another.
    int polls_left = 0;
    nearfield_set_cancel_callback(cancel_at_zero, &polls_left);
    EXPECT(pthread_create(&threads[0], NULL, cancellation, NULL) == 0 && pthread_join(threads[0], NULL) == 0);
    nearfield_set_cancel_callback(NULL, NULL);
    EXPECT(polls_left == 0);
    EXPECT(strstr(nearfield_last_error(), "below 2"));
    nearfield_mesh_free(mesh);
    nearfield_stop_threads();
    return 0;
}
