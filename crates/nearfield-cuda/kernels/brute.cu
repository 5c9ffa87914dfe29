// kNN in a batch of small clouds, with no tree. A block holds its item's points in float32, and a warp
// reads them twice for a query: for a bound on the k-th distance, and for the points within that, among
// which float64 decides. nearfield-core's `cloud::margin` derives the margins.

#include "block.cuh"
#include "cloud/single.cuh"
#include "tensors.cuh"

// The queries that share the first reading.
const u32 TOGETHER = 4;

// The value of this rank among the lanes'.
__device__ inline u32 ranked(u32 value, u32 rank) {
    if (rank == 0) return across<32>(value, Min());
#pragma unroll
    for (u32 size = 2; size <= 32; size *= 2) {
#pragma unroll
        for (u32 gap = size / 2; gap > 0; gap /= 2) {
            const u32 other = __shfl_xor_sync(WARP, value, gap == size / 2 ? size - 1 : gap);
            value = lane_index() & gap ? max(value, other) : min(value, other);
        }
    }
    return __shfl_sync(WARP, value, rank);
}

__device__ inline Entry of_lane(Entry entry, u32 lane) {
    return {__shfl_sync(WARP, entry.distance, lane), __shfl_sync(WARP, entry.index, lane)};
}

// A warp's nearest points so far, one in each lane and in order.
struct Nearest {
    Entry own = {INFINITY_F64, ~0u};

    // Takes each lane's entry, unless that is at infinity.
    __device__ void merge(Entry offered, u32 k) {
        const Entry last = of_lane(own, k - 1);
        for (u32 left = __ballot_sync(WARP, offered.distance < INFINITY_F64 && offered < last); left; left &= left - 1) {
            const Entry next = of_lane(offered, __ffs(left) - 1), before = of_lane(own, lane_index() - 1);
            if (next < own) own = lane_index() > 0 && next < before ? before : next;
        }
    }
};

// `k`, and one more if a query leaves itself out, is at most 32. The shared memory has three floats for
// each point, in whole warps.
extern "C" __global__ void __launch_bounds__(BRUTE_BLOCK) search_all(NeighborBatch batch) {
    extern __shared__ float coordinates[];
    __shared__ u32 all_waiting[BRUTE_BLOCK / 32][64];
    const u32 item = blockIdx.y, lane = lane_index(), len = (batch.points.length(item) + 31) / 32 * 32, k = batch.k;
    auto finite_or_nan = [](Vec3 at) { return is_within(at, LARGEST_COORDINATE) ? at : everywhere(NAN_F64); };
    const Vec3 anchor = any_present(finite_or_nan(batch.points.at(item, threadIdx.x)));
    float *xs = coordinates, *ys = xs + len, *zs = ys + len;
    for (u32 row = threadIdx.x; row < len; row += BRUTE_BLOCK) {
        const Vec3 point = batch.points.at(item, row);
        const float3 at = relative(is_within(point, LARGEST_COORDINATE) ? point : everywhere(INFINITY_F64), anchor);
        xs[row] = at.x, ys[row] = at.y, zs[row] = at.z;
    }
    __syncthreads();

    const double radius = batch.radii ? batch.radii[item] : batch.radius;
    const float limit_sq = __double2float_ru(radius * radius);
    u32* waiting = all_waiting[threadIdx.x / 32];
    const u32 first_row = thread_index() / 32 * BRUTE_QUERIES;
    // The first lanes hold the warp's queries.
    const Vec3 own_query = finite_or_nan(batch.queries.at(item, first_row + lane % BRUTE_QUERIES));
    const float3 own_at = relative(own_query, anchor);
    const bool own_is_far = !is_within(own_query - anchor, CLOUD_FARTHEST);
    auto query_at = [&](u32 i) { return make_float3(__shfl_sync(WARP, own_at.x, i), __shfl_sync(WARP, own_at.y, i), __shfl_sync(WARP, own_at.z, i)); };

    for (u32 first = 0; first < BRUTE_QUERIES && first_row + first < batch.queries.rows; first += TOGETHER) {
        float3 together[TOGETHER];
        float least[TOGETHER];
#pragma unroll
        for (u32 i = 0; i < TOGETHER; i++) together[i] = query_at(first + i), least[i] = INFINITY_F32;
#pragma unroll 4
        for (u32 row = lane; row < len; row += 32) {
            const float x = xs[row], y = ys[row], z = zs[row];
#pragma unroll
            for (u32 i = 0; i < TOGETHER; i++) least[i] = fminf(least[i], length_sq(x - together[i].x, y - together[i].y, z - together[i].z));
        }

#pragma unroll 1
        for (u32 i = first; i < first + TOGETHER && first_row + i < batch.queries.rows; i++) {
            const float3 at = query_at(i);
            const Vec3 query = of_lane(own_query, i);
            // So many lanes have a point this near.
            const float bound = __uint_as_float(ranked(__float_as_uint(least[0]), k + batch.excludes_self - 1));
            const float cutoff = __shfl_sync(WARP, own_is_far, i) ? INFINITY_F32 : fmaf(fminf(bound, limit_sq), CLOUD_GROWTH, slack_of(at));
#pragma unroll
            for (u32 j = 1; j < TOGETHER; j++) least[j - 1] = least[j];

            Nearest nearest;
            u32 count = 0;
            auto decide = [&] {
                __syncwarp();
                const u32 taken = min(count, 32), row = lane < taken ? waiting[count - taken + lane] : ~0u;
                Entry entry = {INFINITY_F64, row};
                if (lane < taken && !(batch.excludes_self && row == first_row + i)) {
                    const Vec3 point = batch.points.at(item, row);
                    const double distance = sqrt(length_sq(point - query));
                    if (distance <= radius && is_within(point, LARGEST_COORDINATE)) entry.distance = distance;
                }
                nearest.merge(entry, k);
                count -= taken;
                __syncwarp();
            };
            // What is NaN in float32 is left to float64, unless the query itself is.
            for (u32 row = lane; row < (isnan(query.x) ? 0 : len); row += 32) {
                const bool is_near = !(length_sq(xs[row] - at.x, ys[row] - at.y, zs[row] - at.z) > cutoff);
                const u32 near = __ballot_sync(WARP, is_near);
                if (near == 0) continue;
                if (is_near) waiting[count + __popc(near & ((1u << lane) - 1))] = row;
                if ((count += __popc(near)) >= 32) decide();
            }
            if (count > 0) decide();
            if (lane < k) {
                const u64 entry = (u64(item) * batch.queries.rows + first_row + i) * k + lane;
                const double distance = nearest.own.distance;
                batch.distance.set(entry, batch.scale * (batch.is_squared ? distance * distance : distance));
                batch.index[entry] = distance < INFINITY_F64 ? (long long)nearest.own.index : NO_POINT;
            }
        }
    }
}

// Writes the rows of padding, and all those of an item whose length or radius makes no sense.
extern "C" __global__ void finish_items(NeighborBatch batch) {
    const u32 item = blockIdx.y, row = thread_index();
    const bool is_bad = batch.queries.has_bad_length(item) || batch.points.has_bad_length(item) || (batch.radii && !(batch.radii[item] >= 0.0));
    if (row >= batch.queries.rows || (!is_bad && row < batch.queries.length(item))) return;
    const u64 first = (u64(item) * batch.queries.rows + row) * batch.k;
    for (u64 entry = first; entry < first + batch.k; entry++) {
        batch.distance.set(entry, is_bad ? NAN_F64 : batch.padding_distance);
        batch.index[entry] = NO_POINT;
    }
}
