// Makes the interpreter's values.

#include "gateway.h"

#include <math.h>

// The numbers in the matrices that this command has made.
static double made;

void forget_results(void) { made = 0; }

mxArray *new_matrix(mxClassID kind, size_t rows, size_t columns) {
    // The library holds each result once more, and Octave copies it on the way out.
    made += (double)rows * (double)columns;
    check(nearfield_check_memory((uint64_t)fmin(2 * sizeof(double) * made, 0x1p63)));
    if (kind == mxLOGICAL_CLASS) return mxCreateLogicalMatrix((mwSize)rows, (mwSize)columns);
    return mxCreateUninitNumericMatrix((mwSize)rows, (mwSize)columns, kind, mxREAL);
}

mxArray *new_struct(void) { return mxCreateStructMatrix(1, 1, 0, NULL); }

void put(mxArray *fields, const char *name, mxArray *value) {
    mxSetFieldByNumber(fields, 0, mxAddField(fields, name), value);
}

void put_number(mxArray *fields, const char *name, double value) { put(fields, name, mxCreateDoubleScalar(value)); }

nearfield_array put_matrix(mxArray *fields, const char *name, size_t rows, size_t columns) {
    mxArray *value = new_matrix(mxDOUBLE_CLASS, rows, columns);
    put(fields, name, value);
    return view(value);
}
