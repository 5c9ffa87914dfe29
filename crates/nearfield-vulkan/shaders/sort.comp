// One pass of a merge sort of each row. A thread finds the rank of its entry: by counting in the first
// pass, and later by a binary search of the other run.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Sort
#include "launch.glsl"
#include "rows.glsl"

void main() {
    uint at;
    if (!take(at)) return;
    uint row = row_of_entry(args.rows, at), start = row_start(args.rows, row), end = row_start(args.rows, row + 1);
    uint span = args.run == 0 ? SORT_TILE : 2 * args.run, first = start + ((at - start) & ~(span - 1));
    end = first + min(span, end - first);
    Entry entry = args.from.at[at];

    // Of equal entries, the earlier stays in front.
    uint rank = first;
    if (args.run == 0) {
        for (uint other = first; other < at; other++) rank += uint(!is_before(entry, args.from.at[other]));
        for (uint other = at + 1; other < end; other++) rank += uint(is_before(args.from.at[other], entry));
    } else {
        uint middle = min(first + args.run, end);
        bool is_later = at >= middle;
        uint low = is_later ? first : middle, high = is_later ? middle : end;
        while (low < high) {
            uint probe = low + (high - low) / 2;
            Entry other = args.from.at[probe];
            if (is_later ? !is_before(entry, other) : is_before(other, entry)) low = probe + 1;
            else high = probe;
        }
        rank = at + low - middle;
    }

    if (EXISTS(args.to)) args.to.at[rank] = entry;
    if (EXISTS(args.distances)) args.distances.at[rank] = Real(min(entry.key, INFINITE_BITS));
    if (EXISTS(args.indices)) args.indices.at[rank] = entry.index;
}
