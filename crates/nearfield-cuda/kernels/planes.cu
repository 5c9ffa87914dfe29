// Normals by PCA, and distances to local planes: the twin of the `nearfield` crate's index/cloud/planes.rs.

#include "cloud/bvh.cuh"
#include "cloud/cell.cuh"
#include "resumable.cuh"

#define EPSILON_F64 0x1p-52
#define MIN_NORMAL_F64 0x1p-1022

// The points that one query has found, nearest first.
struct Neighbors {
    Coroutine& self;
    const Vec3* cloud;
    const long long* indices;
    // Null with no cell.
    const Shift* shifts;
    const Cell& cell;
    u64 count;
    // The words that the last launch saved.
    u32 saved;

    __device__ Neighbors(Coroutine& self, const Vec3* points, const long long* row, const Shift* shifts, const Cell& cell, u64 k)
        : self(self), cloud(points), indices(row), shifts(shifts), cell(cell), count(found_in(row, k)), saved(self.len) {
        self.len = 0;
    }

    __device__ Vec3 operator[](u64 at) const { return shifts ? cloud[indices[at]] + cell.translation(shifts[at]) : cloud[indices[at]]; }

    // Has `add` put each point into `sums`. Every pass over a long row saves its sums, finished or not, so
    // a resumed thread just makes the same passes again. A suspended one gets no more points.
    template <typename Sums, typename Add>
    __device__ void each(Sums& sums, Add add) const {
        const u64 MAX_UNINTERRUPTED = 256;
        u64 at = 0;
        if (count <= MAX_UNINTERRUPTED) {
            for (; at < count; at++) add((*this)[at]);
        } else if (!self.is_suspended) {
            self.is_resuming = self.len < saved;
            if (self.is_resuming) self.len += WORDS_OF<u64> + WORDS_OF<Sums>;
            self.restore(at, sums);
            for (u32 step = 1; at < count && !self.is_due(step); step++) add((*this)[at++]);
            self.save(at, sums);
        }
    }
};

struct Thinnest {
    Vec3 direction;
    double gap, sum;
};

struct Covariance {
    Vec3 x, y, z;

    __device__ Covariance less(double value) const {
        return {x - Vec3{1, 0, 0} * value, y - Vec3{0, 1, 0} * value, z - Vec3{0, 0, 1} * value};
    }
};

// The least-squares plane through points: the twin of nearfield-core's `Plane`, operation for operation.
struct Plane {
    Vec3 normal, origin, local_centroid;
    double tilt;

    __device__ Vec3 local(Vec3 point) const { return point - origin - local_centroid; }

    // Whether the points determine a plane.
    __device__ bool fit(const Neighbors& points) {
        if (points.count < 3) return false;
        origin = points[0];
        double count = points.count;
        struct {
            Vec3 sum;
            bool is_float32;
        } all = {{}, true};
        points.each(all, [&](Vec3 point) {
            all.sum = all.sum + (point - origin);
            all.is_float32 &= float(point.x) == point.x && float(point.y) == point.y && float(point.z) == point.z;
        });
        local_centroid = all.sum / count;
        Covariance rows = {};
        Vec3 &x = rows.x, &y = rows.y, &z = rows.z;
        points.each(rows, [&](Vec3 point) {
            Vec3 offset = local(point);
            x = x + offset * offset.x, y = y + offset * offset.y, z = z + offset * offset.z;
        });
        double trace = x.x + y.y + z.z, per_trace = 1.0 / trace;
        Thinnest thinnest;
        if (trace < MIN_NORMAL_F64 ||
            !find_thinnest({x * per_trace, y * per_trace, z * per_trace}, points, per_trace, thinnest)) {
            return false;
        }

        double radius = sqrt(trace / count), size = fmax(fmax(fabs(origin.x), fabs(origin.y)), fabs(origin.z));
        double blur = 2.0 * EPSILON_F64 * (size + count * radius);
        if (all.is_float32) blur += fmin(0x1p-23 * (size + radius), LARGEST_FLOAT32_BLUR * radius);
        normal = unit_or_zero(thinnest.direction);
        tilt = blur / (radius * thinnest.gap / sqrt(2.0 * thinnest.sum));
        return tilt <= LARGEST_TILT;
    }

    // The twin of `isolated_axis`, and of the choice that follows it.
    __device__ bool find_thinnest(Covariance rows, const Neighbors& points, double per_trace, Thinnest& found) const {
        const double mean = 1.0 / 3.0;
        rows = rows.less(mean);
        double spread_sq = (length_sq(rows.x) + length_sq(rows.y) + length_sq(rows.z)) * (1.0 / 6.0);
        double spread = sqrt(spread_sq);
        if (spread <= EPSILON_F64) return false;
        double skew = dot(rows.x, cross(rows.y, rows.z)) / (spread_sq * spread), size = fmin(fabs(skew), 2.0);
        double root = 1.7325 + size * (0.1604 - 0.0135 * size);
        for (int step = 0; step < 3; step++) root = (2.0 * root * root * root + size) / (3.0 * (root * root - 1.0));
        rows = rows.less(copysign(spread * root, skew));
        auto longer = [](Vec3 a, Vec3 b) { return length_sq(b) > length_sq(a) ? b : a; };
        Vec3 direction = longer(longer(cross(rows.x, rows.y), cross(rows.y, rows.z)), cross(rows.z, rows.x));
        if (!signbit(skew)) {
            found = thinnest_across(unit_or_zero(direction), points, per_trace);
        } else {
            double middle = 0.5 * (root - sqrt(fmax(12.0 - 3.0 * root * root, 0.0)));
            found = {direction, spread * (middle + root), 2.0 * mean + spread * (middle - root)};
        }
        return true;
    }

    __device__ Thinnest thinnest_across(Vec3 axis, const Neighbors& points, double per_trace) const {
        Vec3 u = unit_or_zero(cross(axis, fabs(axis.x) < 0.7 ? Vec3{1, 0, 0} : Vec3{0, 1, 0})), v = cross(axis, u);
        double sums[3] = {}, &uu = sums[0], &uv = sums[1], &vv = sums[2];
        points.each(sums, [&](Vec3 point) {
            double along_u = dot(u, local(point)), along_v = dot(v, local(point));
            uu += along_u * along_u, uv += along_u * along_v, vv += along_v * along_v;
        });
        uu *= per_trace, uv *= per_trace, vv *= per_trace;
        double lead = 0.5 * (uu - vv), half_gap = sqrt(lead * lead + uv * uv);
        Vec3 direction = lead >= 0.0 ? v * (half_gap + lead) - u * uv : u * (half_gap - lead) - v * uv;
        return {direction, 2.0 * half_gap, uu + vv};
    }

    __device__ Vec3 offset_from_disc(const Neighbors& points, Vec3 query) const {
        double radius_sq = 0.0;
        points.each(radius_sq, [&](Vec3 point) { radius_sq = fmax(radius_sq, length_sq(local(point))); });
        Vec3 above = normal * dot(normal, local(query)), aside = local(query) - above;
        return length_sq(aside) <= radius_sq ? above : above + aside * (1.0 - sqrt(radius_sq / length_sq(aside)));
    }
};

// `count` queries, with `k` entries each.
struct Rows {
    const Vec3 *cloud, *queries;
    const double* distances;
    const long long* indices;
    const Shift* shifts;
    Cell cell;
    u64 k, count;

    __device__ Neighbors of(Coroutine& self, u32 row) const {
        return Neighbors(self, cloud, indices + row * k, shifts ? shifts + row * k : nullptr, cell, k);
    }
};

// `towards` is a viewpoint, or else an axis whose largest component has the size 1. Any `sides` go before it.
extern "C" __global__ void RESIDENT_BLOCKS(6)
fit_normals(Rows rows, Vec3 towards, u32 is_viewpoint, const signed char* sides, Vec3* normals, TimeSlice slice) {
    resumable<OWN_THREAD>(slice, [&](Coroutine& self) {
        u32 row = thread_index();
        if (row >= rows.count) return;
        Plane plane;
        Vec3 normal = {NAN_F64, NAN_F64, NAN_F64};
        if (plane.fit(rows.of(self, row))) {
            Vec3 wanted = is_viewpoint ? towards - rows.queries[row] : towards;
            if (sides) {
                const signed char* side = sides + 3 * rows.indices[row * rows.k];
                wanted = Vec3{double(side[0]), double(side[1]), double(side[2])} / 127.0;
            }
            double leaning = dot(plane.normal, unit_or_zero(wanted));
            for (u32 axis = 0; axis < 4 && !(fabs(leaning) > plane.tilt); axis++) {
                leaning = axis < 3 ? component(plane.normal, axis) : 1.0;
            }
            // Adding zero turns -0 into 0.
            normal = plane.normal * copysign(1.0, leaning) + Vec3{};
        }
        if (!self.is_suspended) normals[row] = normal;
    });
}

extern "C" __global__ void RESIDENT_BLOCKS(6)
plane_distances(Rows rows, double limit, double* distances, TimeSlice slice) {
    resumable<OWN_THREAD>(slice, [&](Coroutine& self) {
        u32 row = thread_index();
        if (row >= rows.count) return;
        Neighbors points = rows.of(self, row);
        double distance = rows.distances[row * rows.k];
        Plane plane;
        if (points.count == 0 || distance > limit) {
            distance = NAN_F64;
        } else if (plane.fit(points)) {
            double to_plane = sqrt(length_sq(plane.offset_from_disc(points, rows.queries[row])));
            if (!(to_plane >= distance)) distance = to_plane;
        }
        if (!self.is_suspended) distances[row] = distance;
    });
}
