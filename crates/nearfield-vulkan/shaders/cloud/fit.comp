// Fits one level of a cloud's BVH, with a thread for each block.

#version 460
#extension GL_GOOGLE_include_directive : require
#define Arguments Fit
#include "launch.glsl"
#include "cloud/anchor.glsl"

void main() {
    uint number;
    if (!take(number)) return;
    bool is_leaf = EXISTS(args.order);
    uint block = args.first_block + number, first = args.first_child + number * WIDTH;
    uint children = min(args.children - number * WIDTH, WIDTH), middle = first + children / 2;
    // A point of the block, and no corner, so that an outlier does not blur the others.
    Vec3 anchor = is_leaf ? cloud.points.at[args.order.at[middle].index] : args.extents.at[middle].anchor;
    Extent all = Extent(anchor, anchor, anchor, NO_POINT, 0, first, children, 0.0, 0);

    for (uint lane = 0; lane < WIDTH; lane++) {
        uint at = first + min(lane, children - 1), quad = lane / 4, i = lane % 4;
        Extent own;
        if (is_leaf) {
            own.min_index = args.order.at[at].index, own.points = 1;
            own.low = own.high = cloud.points.at[own.min_index];
        } else {
            own = args.extents.at[at];
        }
        all.low = least(all.low, own.low), all.high = most(all.high, own.high);
        all.min_index = min(all.min_index, own.min_index), all.points += lane < children ? own.points : 0;

        vec3 low = relative(own.low, anchor);
        if (is_leaf) {
            for (uint axis = 0; axis < 3; axis++) args.leaves.at[number].at[axis][quad][i] = low[axis];
            args.leaves.at[number].indices[quad][i] = own.min_index;
        } else {
            vec3 high = relative(own.high, anchor);
            for (uint axis = 0; axis < 3; axis++) args.nodes.at[block].low[axis][quad][i] = low[axis], args.nodes.at[block].high[axis][quad][i] = high[axis];
        }
    }
    all.diagonal = length(relative(all.high, all.low));
    args.extents.at[block] = all;
}
