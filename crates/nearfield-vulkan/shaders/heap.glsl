// A ray's best entries, as a binary heap with the largest key on top.

Entry entry_at(uint place) {
    uvec2 bits = launch.heaps.at[place];
    return Entry(uintBitsToFloat(bits.x), bits.y);
}

void put(uint place, Entry entry) { launch.heaps.at[place] = uvec2(floatBitsToUint(entry.key), entry.id); }

// Adds to the `count` entries from `first` on.
void push(uint first, uint count, Entry entry) {
    uint hole = count;
    while (hole > 0) {
        Entry parent = entry_at(first + (hole - 1) / 2);
        if (parent.key >= entry.key) break;
        put(first + hole, parent);
        hole = (hole - 1) / 2;
    }
    put(first + hole, entry);
}

void replace_top(uint first, uint count, Entry entry) {
    uint hole = 0;
    for (uint child = 1; child < count; child = 2 * hole + 1) {
        Entry larger = entry_at(first + child);
        Entry sibling = entry_at(first + min(child + 1, count - 1));
        if (sibling.key > larger.key) {
            larger = sibling;
            child += 1;
        }
        if (larger.key <= entry.key) break;
        put(first + hole, larger);
        hole = child;
    }
    put(first + hole, entry);
}
