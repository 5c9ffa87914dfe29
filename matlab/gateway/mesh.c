// The commands behind nearfield.MeshIndex and point2trimesh.

#include "gateway.h"

#include <string.h>

static void free_mesh(void *mesh) { nearfield_mesh_free(mesh); }

static void free_hits(void *hits) { nearfield_all_hits_free(hits); }

static void free_insertion(void *insertion) { nearfield_insertion_free(insertion); }

mxArray *mesh_new(const mxArray **in) {
    nearfield_array vertices = matrix(in[0], "vertices"), faces = matrix(in[1], "faces");
    nearfield_mesh *mesh;
    check(nearfield_mesh_new(vertices, faces, device_code(in[2]), threads(in[3]), &mesh));
    return new_object(mesh, free_mesh);
}

mxArray *mesh_describe(const mxArray **in) {
    nearfield_mesh_description mesh;
    check(nearfield_mesh_describe(object(in[0], free_mesh), &mesh));
    mxArray *shape = new_struct(), *index = new_struct();
    put_number(shape, "triangles", (double)mesh.triangles);
    put_number(shape, "distinct_vertices", (double)mesh.distinct_vertices);
    memcpy(put_matrix(shape, "min", 1, 3).data, mesh.min, sizeof mesh.min);
    memcpy(put_matrix(shape, "max", 1, 3).data, mesh.max, sizeof mesh.max);
    put_number(shape, "area", mesh.area);
    put(shape, "closed", mxCreateLogicalScalar(mesh.closed));
    put(shape, "inside_out", mxCreateLogicalScalar(mesh.inside_out));
    put_number(shape, "shells", (double)mesh.shells);
    put_number(shape, "boundary_edges", (double)mesh.boundary_edges);
    put_number(shape, "non_manifold_edges", (double)mesh.non_manifold_edges);
    put_number(shape, "degenerate_faces", (double)mesh.degenerate_faces);
    put_number(shape, "repeated_faces", (double)mesh.repeated_faces);
    put_number(shape, "turned_faces", (double)mesh.turned_faces);
    put(index, "description", shape);
    put(index, "device", mxCreateString(device_name(mesh.device)));
    put_number(index, "memory_bytes", (double)mesh.memory_bytes);
    return index;
}

mxArray *mesh_pieces(const mxArray **in) {
    nearfield_mesh_pieces mesh;
    check(nearfield_mesh_describe_pieces(object(in[0], free_mesh), &mesh));
    mxArray *pieces = new_struct();
    put(pieces, "inside_out", mxCreateLogicalScalar(mesh.inside_out));
    put(pieces, "solid", mxCreateLogicalScalar(mesh.solid));
    put_number(pieces, "solids", (double)mesh.solids);
    put_number(pieces, "sheets", (double)mesh.sheets);
    put_number(pieces, "cracks", (double)mesh.cracks);
    put_number(pieces, "holes", (double)mesh.holes);
    put(pieces, "self_intersecting", mxCreateLogicalScalar(mesh.self_intersecting));
    return pieces;
}

mxArray *mesh_sign(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_sign sign = sign_code(in[1]), rule;
    const char *warnings;
    check(nearfield_mesh_sign_rule(mesh, sign, &rule));
    check(nearfield_mesh_warnings(mesh, sign, &warnings));
    mxArray *about = new_struct();
    put(about, "rule", mxCreateString(sign_name(rule)));
    put(about, "warnings", new_text(warnings));
    return about;
}

mxArray *mesh_distance(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_array points = matrix(in[1], "points");
    mxArray *distance = new_matrix(mxDOUBLE_CLASS, points.rows, 1);
    check(nearfield_mesh_distance(mesh, points, sign_code(in[2]), limit(in[3], "MaxDistance"), view(distance)));
    return distance;
}

static nearfield_hits put_places(mxArray *found, size_t rows) {
    nearfield_hits places;
    places.distance = put_matrix(found, "distance", rows, 1);
    places.point = put_matrix(found, "point", rows, 3);
    places.face = put_matrix(found, "face", rows, 1);
    places.barycentric = put_matrix(found, "barycentric", rows, 3);
    places.normal = put_matrix(found, "normal", rows, 3);
    return places;
}

mxArray *mesh_closest(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_array points = matrix(in[1], "points");
    mxArray *found = new_struct(), *on_boundary = new_matrix(mxLOGICAL_CLASS, points.rows, 1);
    nearfield_hits at = put_places(found, points.rows);
    nearfield_array feature = put_matrix(found, "feature", points.rows, 1);
    put(found, "on_boundary", on_boundary);
    nearfield_closest results = {at.distance, at.point, at.face, at.barycentric, at.normal, feature, view(on_boundary)};
    check(nearfield_mesh_closest_with_gradient(mesh, points, sign_code(in[2]), limit(in[3], "MaxDistance"), &results,
                                               put_matrix(found, "gradient", points.rows, 3)));
    return found;
}

// The three fields of mesh_closest that point2trimesh gives, in half the memory.
mxArray *mesh_surface_points(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_array points = matrix(in[1], "points");
    mxArray *found = new_struct();
    nearfield_closest results = {0};
    results.distance = put_matrix(found, "distance", points.rows, 1);
    results.point = put_matrix(found, "point", points.rows, 3);
    results.normal = put_matrix(found, "normal", points.rows, 3);
    check(nearfield_mesh_closest(mesh, points, sign_code(in[2]), limit(in[3], "MaxDistance"), &results));
    return found;
}

mxArray *mesh_winding_number(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_array points = matrix(in[1], "points");
    mxArray *winding_number = new_matrix(mxDOUBLE_CLASS, points.rows, 1);
    double tolerance = mxIsEmpty(in[2]) ? 0 : limit(in[2], "Tolerance");
    check(nearfield_mesh_winding_number_within(mesh, points, tolerance, view(winding_number)));
    return winding_number;
}

mxArray *mesh_contains(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_array points = matrix(in[1], "points");
    mxArray *inside = new_matrix(mxLOGICAL_CLASS, points.rows, 1);
    check(nearfield_mesh_contains(mesh, points, view(inside)));
    return inside;
}

static double min_distance(const mxArray *value) { return mxIsEmpty(value) ? 0 : limit(value, "MinDistance"); }

mxArray *mesh_raycast(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_array origins = matrix(in[1], "origins"), directions = matrix(in[2], "directions");
    mxArray *found = new_struct();
    nearfield_hits results = put_places(found, origins.rows == 1 ? directions.rows : origins.rows);
    check(nearfield_mesh_raycast_from(mesh, origins, directions, min_distance(in[3]), &results));
    return found;
}

mxArray *mesh_raycast_all(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh);
    nearfield_array origins = matrix(in[1], "origins"), directions = matrix(in[2], "directions");
    nearfield_all_hits *hits;
    check(nearfield_mesh_raycast_all(mesh, origins, directions, min_distance(in[3]), &hits));
    hold(hits, free_hits);

    size_t count;
    check(nearfield_all_hits_count(hits, &count));
    mxArray *found = new_struct();
    nearfield_array offsets = put_matrix(found, "offsets", (origins.rows == 1 ? directions : origins).rows + 1, 1);
    nearfield_hits results = put_places(found, count);
    check(nearfield_all_hits_copy(hits, offsets, &results));
    return found;
}

// The transforms stand one below the other.
mxArray *mesh_clearance(const mxArray **in) {
    const nearfield_mesh *mesh = object(in[0], free_mesh), *other = object(in[1], free_mesh);
    nearfield_array transforms = any_matrix(in[2], "Transform");
    if (transforms.columns == 0) transforms = NEARFIELD_NO_ARRAY;
    size_t rows = transforms.columns ? transforms.rows / 4 : 1;
    mxArray *found = new_struct(), *intersects = new_matrix(mxLOGICAL_CLASS, rows, 1);
    nearfield_clearance results;
    results.distance = put_matrix(found, "distance", rows, 1);
    results.point = put_matrix(found, "point", rows, 3);
    results.other_point = put_matrix(found, "other_point", rows, 3);
    results.face = put_matrix(found, "face", rows, 1);
    results.other_face = put_matrix(found, "other_face", rows, 1);
    results.intersects = view(intersects);
    put(found, "intersects", intersects);
    check(nearfield_mesh_clearance(mesh, other, transforms, &results));
    return found;
}

mxArray *insert_points(const mxArray **in) {
    nearfield_array vertices = matrix(in[0], "vertices"), faces = matrix(in[1], "faces");
    nearfield_array points = matrix(in[2], "points");
    double snap = limit(in[3], "MaxDistance");
    nearfield_insertion *insertion;
    check(nearfield_insert_points(vertices, faces, points, mxIsEmpty(in[3]) ? NULL : &snap, device_code(in[4]), 0,
                                  &insertion));
    hold(insertion, free_insertion);

    nearfield_insertion_description size;
    check(nearfield_insertion_describe(insertion, &size));
    mxArray *mesh = new_struct();
    vertices = put_matrix(mesh, "vertices", size.vertices, 3);
    faces = put_matrix(mesh, "faces", size.faces, 3);
    nearfield_array vertex = put_matrix(mesh, "vertex", points.rows, 1);
    nearfield_array changed_faces = put_matrix(mesh, "changed_faces", size.changed_faces, 1);
    check(nearfield_insertion_copy(insertion, vertices, faces, vertex, changed_faces));
    return mesh;
}
