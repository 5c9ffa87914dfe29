// The command behind nearfield.read.

#include "gateway.h"

#include <string.h>

static void free_file(void *file) { nearfield_file_free(file); }

// The texts of a cell array, and then NULL.
static const char **texts(const mxArray *cells, const char *name) {
    if (!mxIsCell(cells)) fail(BAD_ARGUMENT, "%s must be names or numbers", name);
    size_t count = mxGetNumberOfElements(cells);
    const char **all = mxCalloc(count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        const mxArray *cell = mxGetCell(cells, (mwIndex)i);
        if (!cell) fail(BAD_ARGUMENT, "%s must be names or numbers", name);
        all[i] = text(cell, name);
    }
    return all;
}

static nearfield_text_options text_options(const mxArray **in) {
    nearfield_text_options options = {0};
    const char **columns = texts(in[0], "Columns");
    if (!mxIsEmpty(in[0])) {
        if (mxGetNumberOfElements(in[0]) != 3) fail(BAD_ARGUMENT, "Columns must be those of x, y and z");
        memcpy(options.columns, columns, sizeof options.columns);
    }
    options.labels = texts(in[1], "Labels");
    options.decimal = mxIsEmpty(in[2]) ? NULL : text(in[2], "Decimal");
    options.separator = mxIsEmpty(in[3]) ? NULL : text(in[3], "Separator");
    options.skip_lines = whole(in[4], "SkipLines", 0);
    return options;
}

static mxArray *column(nearfield_attribute attribute, size_t rows) {
    if (attribute.type == NEARFIELD_TEXT) {
        const char *const *labels = attribute.values;
        mxArray *cells = mxCreateCellMatrix((mwSize)rows, 1);
        for (size_t i = 0; i < rows; i++) mxSetCell(cells, (mwIndex)i, new_text(labels[i]));
        return cells;
    }
    mxArray *numbers = new_matrix(class_of(attribute.type), rows, 1);
    if (rows > 0) memcpy(mxGetData(numbers), attribute.values, rows * mxGetElementSize(numbers));
    return numbers;
}

// From the lengths in metres of a file's unit and of its two stored units. NULL for [].
static const nearfield_coordinates_description *other_file(const mxArray *value, nearfield_coordinates_description *other) {
    double metres[3];
    if (!vector(value, "UnitsOf", metres)) return NULL;
    *other = (nearfield_coordinates_description){.metres = metres[0], .stored_metres = {metres[1], metres[2]}};
    return other;
}

static mxArray *describe_coordinates(const nearfield_file *file) {
    nearfield_coordinates_description about;
    check(nearfield_file_describe_coordinates(file, &about));
    mxArray *info = new_struct(), *stored_units = mxCreateCellMatrix(1, 2);
    mxArray *stored_metres = new_matrix(mxDOUBLE_CLASS, 1, 2), *scanners = new_matrix(mxDOUBLE_CLASS, about.scanners, 3);
    for (mwIndex i = 0; i < 2; i++) mxSetCell(stored_units, i, new_text(about.stored_units[i]));
    memcpy(mxGetData(stored_metres), about.stored_metres, sizeof about.stored_metres);
    double *columns = mxGetData(scanners);
    for (size_t i = 0; i < 3 * about.scanners; i++) columns[i % 3 * about.scanners + i / 3] = about.scanner_positions[i];
    put(info, "unit", new_text(about.unit));
    put_number(info, "metres", about.metres);
    put(info, "stored_units", stored_units);
    put(info, "stored_metres", stored_metres);
    put(info, "is_geographic", mxCreateLogicalScalar(about.is_geographic));
    put_number(info, "withheld", (double)about.withheld);
    put(info, "scanners", scanners);
    return info;
}

static const char **patterns(const mxArray *cells, const char *name) {
    if (!mxIsCell(cells)) fail(BAD_ARGUMENT, "%s must be a text or a cell array of texts", name);
    return texts(cells, name);
}

static nearfield_model_options model_options(const mxArray **in) {
    nearfield_model_options options = {.parts = patterns(in[0], "Parts"), .skip_parts = patterns(in[1], "SkipParts")};
    if (mxIsEmpty(in[2])) return options;
    options.tessellation = number(in[2], "Tessellation");
    if (!(options.tessellation > 0)) fail(BAD_ARGUMENT, "Tessellation must be positive");
    return options;
}

static void put_parts(mxArray *info, const nearfield_file *file, size_t faces) {
    nearfield_parts_description about;
    check(nearfield_file_describe_parts(file, &about));
    mxArray *columns[4];
    for (size_t k = 0; k < LENGTH(columns); k++) columns[k] = mxCreateCellMatrix((mwSize)about.parts, 1);
    for (size_t i = 0; i < about.parts; i++) {
        nearfield_part part;
        check(nearfield_file_part(file, i, &part));
        const char *labels[] = {part.name, part.type, part.guid, part.storey};
        for (size_t k = 0; k < LENGTH(columns); k++) mxSetCell(columns[k], (mwIndex)i, new_text(labels[k]));
    }
    put(info, "parts", columns[0]);
    put(info, "part_types", columns[1]);
    put(info, "part_guids", columns[2]);
    put(info, "part_storeys", columns[3]);
    size_t rows = about.face_part ? faces : 0;
    double *face_part = put_matrix(info, "face_part", rows, 1).data;
    for (size_t i = 0; i < rows; i++) face_part[i] = about.face_part[i] + 1.0;
    put_number(info, "tessellation", about.tessellation);
}

mxArray *read_file(const mxArray **in) {
    nearfield_text_options options = text_options(in + 1);
    nearfield_coordinates_description other;
    nearfield_coordinate_options coordinates = {
        .units_of = other_file(in[6], &other),
        .unit = mxIsEmpty(in[7]) ? NULL : text(in[7], "Unit"),
        .allow_degrees = flag(in[8], "AllowDegrees"),
        .as_stored = flag(in[9], "AsStored"),
    };
    nearfield_model_options model = model_options(in + 10);
    nearfield_file *file;
    check(nearfield_read_model(text(in[0], "path"), &options, &coordinates, &model, &file));
    hold(file, free_file);

    nearfield_file_description about;
    check(nearfield_file_describe(file, &about));
    mxArray *contents = new_struct(), *data = new_struct();
    nearfield_array faces = about.is_mesh ? put_matrix(data, "faces", about.faces, 3) : NEARFIELD_NO_ARRAY;
    check(nearfield_file_copy(file, put_matrix(data, about.is_mesh ? "vertices" : "points", about.points, 3), faces));

    mxArray *names = mxCreateCellMatrix((mwSize)about.attributes, 1);
    mxArray *values = mxCreateCellMatrix((mwSize)about.attributes, 1);
    for (size_t i = 0; i < about.attributes; i++) {
        nearfield_attribute attribute;
        check(nearfield_file_attribute(file, i, &attribute));
        mxSetCell(names, (mwIndex)i, new_text(attribute.name));
        mxSetCell(values, (mwIndex)i, column(attribute, about.points));
    }
    put(contents, "data", data);
    put(contents, "names", names);
    put(contents, "values", values);
    put(contents, "crs", new_text(about.crs));
    put(contents, "warnings", new_text(about.warnings));
    mxArray *info = describe_coordinates(file);
    put_parts(info, file, about.faces);
    put(contents, "info", info);
    return contents;
}
