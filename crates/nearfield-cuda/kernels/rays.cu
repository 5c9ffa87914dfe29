// Winding numbers and ray casts, with a team for each query: twins of `cpu::ray`.

#include "winding.cuh"

// A tolerance of zero gives the exact sum over the boundary.
extern "C" __global__ void RESIDENT_BLOCKS(6)
winding_numbers(Surface surface, const Vec3* points, u32 count, double tolerance, double* numbers, TimeSlice slice) {
    u32 row = thread_index() / TEAM;
    Vec3 point = row < count ? points[row] : Vec3{};
    bool finite = row < count && is_within(point, LARGEST_COORDINATE);
    resumable(slice, [&](Coroutine& self) {
        double number = 0.0;
        bool has_number = false;
        self.restore(number, has_number);
        has_number = uniform(has_number);
        if (!has_number) number = winding_number(self, surface, SOLIDS, point, {Goal::WITHIN, tolerance}, finite);
        if (self.unwinds(number, false)) return;
        if (surface.boundary_length > 0) {
            const Angle curtain = curtain_angle(self, surface, point);
            if (self.unwinds(number, true)) return;
            number = curtain.taken_from(int(number));
        }
        if (row < count && threadIdx.x % TEAM == 0) numbers[row] = finite ? number : NAN_F64;
    });
}

extern "C" __global__ void RESIDENT_BLOCKS(6)
flag_inside(Surface surface, const Vec3* points, u32 count, bool* inside, TimeSlice slice) {
    u32 row = thread_index() / TEAM;
    Vec3 point = row < count ? points[row] : Vec3{};
    bool finite = row < count && is_within(point, LARGEST_COORDINATE);
    resumable(slice, [&](Coroutine& self) {
        double number = winding_number(self, surface, SOLIDS, point, {Goal::INSIDE, 0.0}, finite);
        if (!self.is_suspended && row < count && threadIdx.x % TEAM == 0) inside[row] = fabs(number) >= 0.5;
    });
}

// Some rays: the twin of `backend::rays::Rays`.
struct Rays {
    const Vec3 *origins, *directions;
    double min_distance;
    u32 count, padding;

    __device__ Ray at(u32 row) const { return Ray(row < count ? origins[row] : Vec3{}, row < count ? directions[row] : Vec3{}); }
};

// A ray and its float32 twin.
struct Cast {
    const Surface& surface;
    Ray ray;
    double min_distance;
    // The distance along the ray at which the twin starts.
    double skipped;
    LocalPoint start;
    float3 direction;
    bool in_range;
    float blur, upper = UNBOUNDED;
    Best best;

    __device__ Cast(const Surface& mesh, const Rays& rays, u32 row) : surface(mesh), ray(rays.at(row)), min_distance(rays.min_distance) {
        // Margins grow with the distance of the ray's start, so it stays near the mesh.
        const Outline& outline = *surface.outline;
        const Vec3 position = outline.local(ray.origin), way = ray.direction;
        const double middle = dot((outline.min + outline.max) * 0.5 - ray.origin, way);
        skipped = fmax(fmax(fmin(min_distance, middle + outline.diagonal), middle - outline.diagonal), 0.0);
        start = LocalPoint(position + way * (skipped * outline.local_scale));
        direction = make_float3(way.x, way.y, way.z);
        in_range = max_abs(position) <= 0.5 * FARTHEST;
        blur = float(max_abs(position) * 0x1p-46);
    }

    __device__ float score(const Place& place, const Lane& lane) const {
        auto slope = [&](float4 axis) { return fmaf(axis.z, direction.z, fmaf(axis.y, direction.y, axis.x * direction.x)); };
        return entry(place, lane, make_float3(slope(lane.axes[0]), slope(lane.axes[1]), slope(lane.axes[2])), blur);
    }

    __device__ float cutoff() const { return upper; }
};

struct FirstHit : Cast {
    using Cast::Cast;

    __device__ void offer(u32 face) {
        const double distance = ray.hit(surface.triangles[face]);
        if (distance >= min_distance) best.offer(face, {distance, 0});
    }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && score(place, lane) <= upper) offer(lane.link);
        }
        float reach = fmax(best.closest.distance - skipped, 0.0) * surface.outline->local_scale;
        upper = __uint_as_float(team_min(__float_as_uint(fminf(reach * GROWTH, UNBOUNDED) + blur)));
    }
};

extern "C" __global__ void first_hits(Surface surface, Rays rays, double* distances, u32* faces, TimeSlice slice) {
    const u32 row = thread_index() / TEAM;
    FirstHit cast(surface, rays, row);
    resumable(slice, [&](Coroutine& self) {
        Best best = find_best(self, surface, cast.start, cast.ray.finite, cast.in_range, cast);
        if (!self.is_suspended && row < rays.count && threadIdx.x % TEAM == 0) {
            distances[row] = best.face == NO_FACE ? NAN_F64 : best.closest.distance;
            faces[row] = best.face;
        }
    });
}

// Hits, and the ray of each.
struct HitList {
    double* distances;
    u32 *faces, *rows;

    __device__ void write(u64 at, double distance, u32 face, u32 row) const { distances[at] = distance, faces[at] = face, rows[at] = row; }
};

// Counts a thread's hits, and writes those for which it has room.
struct EveryHit : Cast {
    using Cast::Cast;
    HitList list;
    u64 next, end;

    __device__ void offer(u32 face) {
        const double distance = ray.hit(surface.triangles[face]);
        if (!(distance >= min_distance)) return;
        if (next < end) list.write(next, distance, face, thread_index() / TEAM);
        next++;
    }

    __device__ void visit(const Place& place, const Lane (&lanes)[SHARE]) {
#pragma unroll
        for (const Lane& lane : lanes) {
            if (place.is_leaf && score(place, lane) <= upper) offer(lane.link);
        }
    }
};

// The candidates of thread i go from `starts[i]` on. With no list, their number goes to `starts[i + 1]`.
// Each thread has its own part, so a warp that starts again writes the same.
extern "C" __global__ void list_candidates(Surface surface, Rays rays, u64* starts, HitList list, TimeSlice slice) {
    const u32 thread = thread_index(), row = thread / TEAM;
    const bool fills = row < rays.count && list.faces;
    EveryHit cast(surface, rays, row);
    cast.list = list, cast.next = fills ? starts[thread] : 0, cast.end = fills ? starts[thread + 1] : 0;
    resumable(slice, [&](Coroutine& self) {
        self.restore(cast.next);
        find_best(self, surface, cast.start, cast.ray.finite, cast.in_range, cast);
        if (self.unwinds(cast.next)) return;
        if (row < rays.count && !list.faces) starts[thread + 1] = cast.next;
    });
}

__device__ inline bool is_same_cycle(const Triangle& first, const Triangle& second) {
    const Vec3 a = first.corners[0], b = first.corners[1], c = first.corners[2];
    auto is = [&](u32 i, u32 j, u32 k) { return a == second.corners[i] && b == second.corners[j] && c == second.corners[k]; };
    return is(0, 1, 2) || is(1, 2, 0) || is(2, 0, 1);
}

// The twin of `HitList::push_row`, with a thread for each candidate. It counts those of its ray that
// come before it, which gives its place. There it writes its number, and 1 if it is kept.
extern "C" __global__ void rank_candidates(Surface surface, Rays rays, const u64* starts, HitList list, u32 count,
                                           u32* order, u64* is_kept, TimeSlice slice) {
    const u32 own = thread_index();
    const bool is_used = own < count;
    const u32 row = is_used ? list.rows[own] : 0, face = is_used ? list.faces[own] : 0;
    const double distance = is_used ? list.distances[own] : 0.0;
    const double earliest = distance - 1e-14 * (distance + surface.outline->diagonal);
    const u32 begin = is_used ? starts[row * TEAM] : 0, end = is_used ? starts[(row + 1) * TEAM] : 0;
    resumable(slice, [&](Coroutine& self) {
        u32 at = begin, place = begin;
        bool is_repeated = false;
        Best first;
        self.restore(at, place, is_repeated, first);
        for (u32 step = 1; __any_sync(WARP, at < end); step++) {
            if (self.is_due(step)) return self.save(at, place, is_repeated, first);
            if (at < end) {
                const double other = list.distances[at];
                const u32 other_face = list.faces[at++];
                first.offer(other_face, {other, 0});
                if (other < distance || (other == distance && other_face < face)) {
                    place++;
                    if (other >= earliest && !is_repeated) is_repeated = is_same_cycle(surface.triangles[other_face], surface.triangles[face]);
                }
            }
        }
        if (is_used && place < end) {
            order[place] = own;
            is_kept[place] = !is_repeated && rays.at(row).crosses(surface.triangles[face], surface.triangles[first.face]);
        }
    });
}

// `kept` has the number of hits before each place, and after the last.
extern "C" __global__ void keep_candidates(HitList list, const u32* order, const u64* kept, u32 count, HitList hits) {
    const u32 place = thread_index();
    if (place >= count || kept[place + 1] == kept[place]) return;
    const u32 from = order[place];
    hits.write(kept[place], list.distances[from], list.faces[from], list.rows[from]);
}

// The end of each ray's hits, of which those of earlier chunks take the first `before`.
extern "C" __global__ void end_rows(const u64* starts, const u64* kept, u32 count, u64 before, u64* ends) {
    const u32 row = thread_index();
    if (row < count) ends[row] = before + kept[starts[(row + 1) * TEAM]];
}
