// The depth-first traversal of a BVH of WIDTH, with a thread for each query. The includer defines:

// Brings the query into a node's frame.
void enter(uint node);
// For four lanes, lower bounds of what is searched for; NO_KEY if unused.
vec4 scores(uint node, uint quad);
// The score above which a lane cannot matter. It is below NO_KEY, and may only fall.
float cutoff();
// The block in a lane with this score, or NO_LINK to pass it over.
uint child(uint node, uint lane, float score);
bool is_leaf(uint block);
// And IS_ORDERED: whether the cut-off falls, so that the lowest score should come first.

const uint ALL_LANES = (1u << WIDTH) - 1;

// The nodes that have lanes left: each with the leading bits of their least score, and a bit for each.
uvec2 open_nodes[MAX_LEVELS];
uint depth = 0;
// The node that is to be opened next, or NO_LINK.
uint next_node = 0;

bool has_ended() { return depth == 0 && next_node == NO_LINK; }
Path saved_path() { return Path(open_nodes, depth, next_node); }
void restore_path(Path path) { open_nodes = path.open_nodes, depth = path.depth, next_node = path.next_node; }

// NO_LINK if the traversal has ended, or the fuel has.
uint next_leaf() {
    while (fuel > 0) {
        float limit = cutoff();
        uint node = next_node, lanes = ALL_LANES;
        bool is_new = node != NO_LINK;
        while (node == NO_LINK && depth > 0) {
            uvec2 top = open_nodes[--depth];
            if (uintBitsToFloat(top.y & ~ALL_LANES) <= limit) node = top.x, lanes = top.y & ALL_LANES;
        }
        next_node = NO_LINK;
        if (node == NO_LINK) break;

        float lowest = 0.0, second = 0.0;
        uint best = findLSB(lanes);
        if (IS_ORDERED || is_new) {
            enter(node);
            uint kept = 0;
            lowest = second = NO_KEY;
            [[unroll]] for (uint quad = 0; quad < WIDTH / 4; quad++) {
                if (IS_ORDERED && (lanes >> 4 * quad & 15) == 0) continue;
                vec4 keys = scores(node, quad);
                [[unroll]] for (uint i = 0; i < 4; i++) {
                    uint lane = 4 * quad + i;
                    if ((lanes >> lane & 1) == 0 || keys[i] > limit) continue;
                    kept |= 1u << lane;
                    second = min(second, max(lowest, keys[i]));
                    if (keys[i] < lowest) lowest = keys[i], best = lane;
                }
            }
            lanes = kept;
        }
        fuel -= 10 * OPERATION;
        if (lanes == 0) continue;
        lanes ^= 1u << best;
        if (lanes != 0) open_nodes[depth++] = uvec2(node, floatBitsToUint(max(second, 0.0)) & ~ALL_LANES | lanes);

        uint block = child(node, best, lowest);
        if (block != NO_LINK && is_leaf(block)) return block;
        next_node = block;
    }
    return NO_LINK;
}
