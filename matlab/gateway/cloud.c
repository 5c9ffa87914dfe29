// The commands behind nearfield.CloudIndex.

#include "gateway.h"

#include <math.h>
#include <string.h>

static void free_cloud(void *cloud) { nearfield_cloud_free(cloud); }

static void free_within(void *within) { nearfield_within_free(within); }

static void free_pairs(void *pairs) { nearfield_pairs_free(pairs); }

static nearfield_cloud_space space_of(const nearfield_cloud *cloud) {
    nearfield_cloud_space space;
    check(nearfield_cloud_describe_space(cloud, &space));
    return space;
}

// A cloud, and the query points of one command.
typedef struct {
    const nearfield_cloud *cloud;
    nearfield_cloud_space space;
    nearfield_array queries;
    size_t rows;
} CloudQuery;

static CloudQuery cloud_query(const mxArray **in) {
    const nearfield_cloud *cloud = object(in[0], free_cloud);
    nearfield_cloud_space space = space_of(cloud);
    if (!mxIsChar(in[1])) {
        nearfield_array queries = matrix_of(space.axes, in[1], "queries");
        return (CloudQuery){cloud, space, queries, queries.rows};
    }
    if (strcmp(lower_text(in[1], "queries"), "self") != 0) {
        fail(BAD_ARGUMENT, "queries must be n x %zu, or 'self'", space.axes);
    }
    nearfield_cloud_description description;
    check(nearfield_cloud_describe(cloud, &description));
    return (CloudQuery){cloud, space, NEARFIELD_NO_ARRAY, description.points};
}

// A row or a column of numbers, as a column.
static nearfield_array radii(const mxArray *value, const char *name, size_t queries) {
    nearfield_array array = any_matrix(value, name);
    size_t count = mxGetNumberOfElements(value);
    if (count != 1 && (count != queries || (array.rows > 1 && array.columns > 1))) {
        fail(BAD_ARGUMENT, "%s must be one real number, or one for each of the %zu queries", name, queries);
    }
    if (count == 1) limit(value, name);
    array = nearfield_columns(array.data, array.type, count, 1);
    array.base = 1;
    return array;
}

// Only a cloud in a cell gives shifts.
static nearfield_array put_shifts(mxArray *found, nearfield_cloud_space space, size_t rows, size_t per_row) {
    return space.has_cell ? put_matrix(found, "shift", rows, per_row * space.axes) : NEARFIELD_NO_ARRAY;
}

mxArray *cloud_new(const mxArray **in) {
    size_t axes = mxGetN(in[0]) == 1 || mxGetN(in[0]) == 2 ? mxGetN(in[0]) : 3;
    nearfield_array points = matrix_of(axes, in[0], "points");
    nearfield_cloud *cloud;
    if (mxIsEmpty(in[3])) {
        if (!mxIsEmpty(in[4])) fail(BAD_ARGUMENT, "Periodic needs a Cell");
        check(nearfield_cloud_new(points, device_code(in[1]), threads(in[2]), &cloud));
        return new_object(cloud, free_cloud);
    }
    nearfield_array cell = any_matrix(in[3], "Cell");
    if (cell.columns == 1) cell = nearfield_rows(cell.data, cell.type, 1, cell.rows);
    bool periodic[3] = {true, true, true};
    if (!mxIsEmpty(in[4])) {
        size_t flags = mxGetNumberOfElements(in[4]);
        if (!mxIsLogical(in[4]) || mxIsSparse(in[4]) || (flags != axes && flags != 1)) {
            fail(BAD_ARGUMENT, "Periodic must be true or false for each of the %zu axes", axes);
        }
        for (size_t axis = 0; axis < axes; axis++) periodic[axis] = mxGetLogicals(in[4])[axis % flags];
    }
    check(nearfield_cloud_new_periodic(points, cell, periodic, device_code(in[1]), threads(in[2]), &cloud));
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
    static const double UNLIMITED = INFINITY;
    CloudQuery query = cloud_query(in);
    size_t k = whole(in[3], "k", 1);
    nearfield_array radius =
        mxIsEmpty(in[4]) ? nearfield_rows(&UNLIMITED, NEARFIELD_FLOAT64, 1, 1) : radii(in[4], "Radius", query.rows);
    mxArray *found = new_struct();
    nearfield_array distance = put_matrix(found, "distance", query.rows, k);
    nearfield_array index = put_matrix(found, "index", query.rows, k);
    nearfield_array count = put_matrix(found, "count", query.rows, 1);
    check(nearfield_cloud_nearest_with(query.cloud, query.queries, flag(in[2], "ExcludeSelf"), k, radius, distance,
                                       index, count, put_shifts(found, query.space, query.rows, k)));
    return found;
}

mxArray *cloud_within(const mxArray **in) {
    CloudQuery query = cloud_query(in);
    nearfield_within *within;
    check(nearfield_cloud_within_with(query.cloud, query.queries, flag(in[2], "ExcludeSelf"),
                                      radii(in[3], "radius", query.rows), &within));
    hold(within, free_within);

    size_t pairs;
    check(nearfield_within_pairs(within, &pairs));
    mxArray *found = new_struct();
    nearfield_array offsets = put_matrix(found, "offsets", query.rows + 1, 1);
    nearfield_array distance = put_matrix(found, "distance", pairs, 1);
    check(nearfield_within_copy(within, offsets, distance, put_matrix(found, "index", pairs, 1)));
    check(nearfield_within_copy_shifts(within, put_shifts(found, query.space, pairs, 1)));
    return found;
}

mxArray *cloud_count_within(const mxArray **in) {
    CloudQuery query = cloud_query(in);
    mxArray *count = new_matrix(mxDOUBLE_CLASS, query.rows, 1);
    check(nearfield_cloud_count_within_with(query.cloud, query.queries, flag(in[2], "ExcludeSelf"),
                                            radii(in[3], "radius", query.rows), view(count)));
    return count;
}

mxArray *cloud_pairs(const mxArray **in) {
    const nearfield_cloud *cloud = object(in[0], free_cloud);
    nearfield_pairs *pairs;
    check(nearfield_cloud_pairs(cloud, number(in[1], "radius"), flag(in[2], "Full"), &pairs));
    hold(pairs, free_pairs);

    size_t count;
    check(nearfield_pairs_count(pairs, &count));
    mxArray *found = new_struct();
    nearfield_array first = put_matrix(found, "first", count, 1);
    nearfield_array second = put_matrix(found, "second", count, 1);
    nearfield_array distance = put_matrix(found, "distance", count, 1);
    check(nearfield_pairs_copy(pairs, first, second, distance, put_shifts(found, space_of(cloud), count, 1)));
    return found;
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
    nearfield_array points = matrix_of(space_of(cloud).axes, in[1], "points");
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
