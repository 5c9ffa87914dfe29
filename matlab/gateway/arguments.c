// Checks the interpreter's values and converts them. Matrices are never copied.

#include "gateway.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const mxClassID CLASSES[] = {
    [NEARFIELD_FLOAT64] = mxDOUBLE_CLASS, [NEARFIELD_FLOAT32] = mxSINGLE_CLASS,
    [NEARFIELD_INT8] = mxINT8_CLASS,      [NEARFIELD_UINT8] = mxUINT8_CLASS,
    [NEARFIELD_INT16] = mxINT16_CLASS,    [NEARFIELD_UINT16] = mxUINT16_CLASS,
    [NEARFIELD_INT32] = mxINT32_CLASS,    [NEARFIELD_UINT32] = mxUINT32_CLASS,
    [NEARFIELD_INT64] = mxINT64_CLASS,    [NEARFIELD_UINT64] = mxUINT64_CLASS,
};

static const char *const DEVICES[] = {
    [NEARFIELD_DEVICE_AUTO] = "auto",
    [NEARFIELD_DEVICE_CPU] = "cpu",
    [NEARFIELD_DEVICE_CUDA] = "cuda",
    [NEARFIELD_DEVICE_BRUTE] = "brute",
    [NEARFIELD_DEVICE_VULKAN] = "vulkan",
};

static const char *const SIGNS[] = {
    [NEARFIELD_SIGN_AUTO] = "auto",
    [NEARFIELD_SIGN_NORMAL] = "normal",
    [NEARFIELD_SIGN_WINDING] = "winding",
    [NEARFIELD_SIGN_NONE] = "none",
};

mxClassID class_of(nearfield_type type) { return CLASSES[type]; }

// The type of a full, real array of numbers, and otherwise 0.
static nearfield_type type_of(const mxArray *value) {
    if (mxIsSparse(value) || mxIsComplex(value)) return 0;
    for (size_t type = NEARFIELD_FLOAT64; type < LENGTH(CLASSES); type++) {
        if (CLASSES[type] == mxGetClassID(value)) return (nearfield_type)type;
    }
    return 0;
}

nearfield_array view(const mxArray *value) {
    nearfield_type type = mxIsLogical(value) ? NEARFIELD_UINT8 : type_of(value);
    const void *data = mxIsEmpty(value) ? NULL : mxGetData(value);
    nearfield_array array = nearfield_columns(data, type, mxGetM(value), mxGetN(value));
    array.base = 1;
    return array;
}

nearfield_array any_matrix(const mxArray *value, const char *name) {
    if (!type_of(value)) {
        const char *kind = mxIsSparse(value) ? "sparse " : mxIsComplex(value) ? "complex " : "";
        fail(BAD_ARGUMENT, "%s must be a full matrix of real numbers, not %s%s", name, kind, mxGetClassName(value));
    }
    return view(value);
}

nearfield_array matrix_of(size_t columns, const mxArray *value, const char *name) {
    nearfield_array array = any_matrix(value, name);
    if (mxGetNumberOfDimensions(value) > 2) {
        fail(BAD_ARGUMENT, "%s must be n x %zu, not of %d dimensions; reshape it to have a row for each", name, columns,
             (int)mxGetNumberOfDimensions(value));
    }
    if (array.rows == 0 && array.columns == 0) array.columns = columns;
    if (array.columns != columns) {
        const char *cure = array.rows == columns ? "; if it is transposed, pass its transpose" : "";
        fail(BAD_ARGUMENT, "%s must be n x %zu, not %zu x %zu%s", name, columns, array.rows, array.columns, cure);
    }
    return array;
}

nearfield_array matrix(const mxArray *value, const char *name) { return matrix_of(3, value, name); }

double number(const mxArray *value, const char *name) {
    if (!type_of(value) || mxGetNumberOfElements(value) != 1) fail(BAD_ARGUMENT, "%s must be one real number", name);
    return mxGetScalar(value);
}

double limit(const mxArray *value, const char *name) {
    double length = mxIsEmpty(value) ? INFINITY : number(value, name);
    if (!(length >= 0)) fail(BAD_ARGUMENT, "%s must be zero or more, not %g", name, length);
    return length;
}

size_t whole(const mxArray *value, const char *name, size_t least) {
    double count = number(value, name);
    if (count != floor(count) || count < (double)least || count > fmin(0x1p53, (double)SIZE_MAX)) {
        fail(BAD_ARGUMENT, "%s must be a whole number from %zu, not %g", name, least, count);
    }
    return (size_t)count;
}

size_t threads(const mxArray *value) { return mxIsEmpty(value) ? 0 : whole(value, "Threads", 1); }

bool flag(const mxArray *value, const char *name) {
    bool is_one = (mxIsLogical(value) || type_of(value)) && mxGetNumberOfElements(value) == 1;
    double truth = is_one ? mxGetScalar(value) : NAN;
    if (truth != 0 && truth != 1) fail(BAD_ARGUMENT, "%s must be true or false", name);
    return truth == 1;
}

const double *vector(const mxArray *value, const char *name, double three[3]) {
    if (mxIsEmpty(value)) return NULL;
    nearfield_type type = type_of(value);
    if ((type != NEARFIELD_FLOAT64 && type != NEARFIELD_FLOAT32) || mxGetNumberOfElements(value) != 3) {
        fail(BAD_ARGUMENT, "%s must be three real numbers, double or single", name);
    }
    const void *data = mxGetData(value);
    for (int i = 0; i < 3; i++) {
        three[i] = type == NEARFIELD_FLOAT64 ? ((const double *)data)[i] : ((const float *)data)[i];
    }
    return three;
}

// Which of the names a text equals or is a prefix of. No name is a prefix of another.
static int32_t code_among(const char *const *names, size_t count, const mxArray *value, const char *name) {
    const char *given = lower_text(value, name);
    int32_t found = 0, fits = 0;
    for (size_t code = 0; code < count; code++) {
        if (strncmp(given, names[code], strlen(given)) == 0) {
            found = (int32_t)code;
            fits++;
        }
    }
    if (fits != 1) {
        char listed[128] = "";
        for (size_t code = 0; code < count; code++) {
            size_t end = strlen(listed);
            const char *joint = code == 0 ? "" : code + 1 < count ? ", " : " or ";
            snprintf(listed + end, sizeof listed - end, "%s%s", joint, names[code]);
        }
        fail(fits ? "nearfield:ambiguousName" : "nearfield:unknownName", "%s must be %s, not '%s'", name, listed, given);
    }
    return found;
}

nearfield_device device_code(const mxArray *value) { return code_among(DEVICES, LENGTH(DEVICES), value, "Device"); }

const char *device_name(nearfield_device device) { return DEVICES[device]; }

nearfield_sign sign_code(const mxArray *value) { return code_among(SIGNS, LENGTH(SIGNS), value, "Sign"); }

const char *sign_name(nearfield_sign sign) { return SIGNS[sign]; }
