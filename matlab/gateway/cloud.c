// The commands behind nearfield.CloudIndex.

#include "gateway.h"

#include <string.h>

static void free_cloud(void *cloud) { nearfield_cloud_free(cloud); }

static void free_within(void *within) { nearfield_within_free(within); }

// A cloud, and the query points of one command.
typedef struct {
    const nearfield_cloud *cloud;
    nearfield_array queries;
    size_t rows;
} CloudQuery;

static CloudQuery cloud_query(const mxArray **in) {
    const nearfield_cloud *cloud = object(in[0], free_cloud);
    if (!mxIsChar(in[1])) {
        nearfield_array queries = matrix(in[1], "queries");
        return (CloudQuery){cloud, queries, queries.rows};
    }
    if (strcmp(lower_text(in[1], "queries"), "self") != 0) fail(BAD_ARGUMENT, "queries must be n x 3, or 'self'");
    nearfield_cloud_description description;
    check(nearfield_cloud_describe(cloud, &description));
    return (CloudQuery){cloud, NEARFIELD_NO_ARRAY, description.points};
}

mxArray *cloud_new(const mxArray **in) {
    nearfield_cloud *cloud;
    check(nearfield_cloud_new(matrix(in[0], "points"), device_code(in[1]), threads(in[2]), &cloud));
    return new_object(cloud, free_cloud);
}

mxArray *cloud_describe(const mxArray **in) {
    nearfield_cloud_description cloud;
    check(nearfield_cloud_describe(object(in[0], free_cloud), &cloud));
    mxArray *index = new_struct();
    put_number(index, "count", (double)cloud.points);
    put(index, "device", mxCreateString(device_name(cloud.device)));
    put_number(index, "memory_bytes", (double)cloud.memory_bytes);
    return index;
}

mxArray *cloud_nearest(const mxArray **in) {
    CloudQuery query = cloud_query(in);
    size_t k = whole(in[3], "k", 1);
    mxArray *found = new_struct();
    nearfield_array distance = put_matrix(found, "distance", query.rows, k);
    nearfield_array index = put_matrix(found, "index", query.rows, k);
    nearfield_array count = put_matrix(found, "count", query.rows, 1);
    check(nearfield_cloud_nearest(query.cloud, query.queries, flag(in[2], "ExcludeSelf"), k, limit(in[4], "Radius"),
                                  distance, index, count));
    return found;
}

mxArray *cloud_within(const mxArray **in) {
    CloudQuery query = cloud_query(in);
    nearfield_within *within;
    check(nearfield_cloud_within(query.cloud, query.queries, flag(in[2], "ExcludeSelf"), number(in[3], "radius"),
                                 &within));
    hold(within, free_within);

    size_t pairs;
    check(nearfield_within_pairs(within, &pairs));
    mxArray *found = new_struct();
    nearfield_array offsets = put_matrix(found, "offsets", query.rows + 1, 1);
    nearfield_array distance = put_matrix(found, "distance", pairs, 1);
    check(nearfield_within_copy(within, offsets, distance, put_matrix(found, "index", pairs, 1)));
    return found;
}

mxArray *cloud_count_within(const mxArray **in) {
    CloudQuery query = cloud_query(in);
    mxArray *count = new_matrix(mxDOUBLE_CLASS, query.rows, 1);
    check(nearfield_cloud_count_within(query.cloud, query.queries, flag(in[2], "ExcludeSelf"),
                                       number(in[3], "radius"), view(count)));
    return count;
}

mxArray *cloud_normals(const mxArray **in) {
    CloudQuery query = cloud_query(in);
    double viewpoint[3], axis[3];
    mxArray *normal = new_matrix(mxDOUBLE_CLASS, query.rows, 3);
    check(nearfield_cloud_normals(query.cloud, query.queries, whole(in[2], "K", 3), limit(in[3], "Radius"),
                                  vector(in[4], "Viewpoint", viewpoint), vector(in[5], "Axis", axis), view(normal)));
    return normal;
}

mxArray *cloud_distance(const mxArray **in) {
    const nearfield_cloud *cloud = object(in[0], free_cloud);
    nearfield_array points = matrix(in[1], "points");
    size_t plane = mxIsEmpty(in[3]) ? 0 : whole(in[3], "Plane", 3);
    mxArray *distance = new_matrix(mxDOUBLE_CLASS, points.rows, 1);
    check(nearfield_cloud_distance(cloud, points, limit(in[2], "MaxDistance"), plane, view(distance)));
    return distance;
}

mxArray *cloud_farthest(const mxArray **in) {
    const nearfield_cloud *cloud = object(in[0], free_cloud);
    size_t count = whole(in[1], "count", 0), start = whole(in[2], "Start", 1);
    nearfield_cloud_description description;
    check(nearfield_cloud_describe(cloud, &description));
    if (count > description.points) {
        fail(BAD_ARGUMENT, "count must be at most the cloud's %zu points, not %zu", description.points, count);
    }
    mxArray *index = new_matrix(mxDOUBLE_CLASS, count, 1);
    check(nearfield_cloud_farthest(cloud, count, start, view(index)));
    return index;
}
