// Rows of entries, side by side: with offsets, or all of one length.

uint row_start(RowLayout rows, uint row) { return EXISTS(rows.offsets) ? rows.offsets.at[row] : row * rows.longest; }

uint row_of_entry(RowLayout rows, uint entry) {
    if (!EXISTS(rows.offsets)) return entry / rows.longest;
    uint low = 0, high = rows.count;
    while (high - low > 1) {
        uint middle = low + (high - low) / 2;
        if (rows.offsets.at[middle] <= entry) low = middle;
        else high = middle;
    }
    return low;
}
