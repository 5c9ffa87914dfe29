// The watertight tests of a ray against a triangle: twins of nearfield-core's `geometry::ray`.

Real edge_area(Vec3 a, Vec3 b) {
    Real product = mul(a.y, b.x);
    return add(mul_add(a.x, b.y, negated(product)), mul_add(negated(a.y), b.x, product));
}

int sign_of(Real value) { return int(is_positive(value)) - int(is_negative(value)); }

// A difference has the sign of the comparison.
int edge_side(Real area, Vec3 a, Vec3 b) {
    if (!is_zero(area)) return sign_of(area);
    return is_equal(a.y, b.y) ? int(is_less(a.x, b.x)) - int(is_less(b.x, a.x)) : is_less(b.y, a.y) ? 1 : -1;
}

// The areas that face each corner.
Vec3 edge_areas(Vec3 corners[3]) {
    Real areas[3];
    for (uint i = 0; i < 3; i++) areas[i] = edge_area(corners[(i + 1) % 3], corners[(i + 2) % 3]);
    return Vec3(areas[0], areas[1], areas[2]);
}

Real weighted_depth(Vec3 areas, Vec3 corners[3]) { return dot(areas, Vec3(corners[0].z, corners[1].z, corners[2].z)); }

Vec3 cycled(Vec3 a, uint last) { return last == 0 ? Vec3(a.y, a.z, a.x) : last == 1 ? Vec3(a.z, a.x, a.y) : a; }

struct Ray {
    Vec3 origin, direction, shear;
    uint major;
    bool is_finite;
};

Ray ray_of(Vec3 origin, Vec3 towards) {
    uint64_t x = magnitude(towards.x).bits, y = magnitude(towards.y).bits, z = magnitude(towards.z).bits;
    uint major = x < y || x < z ? 1 + uint(y < z) : 0;
    Vec3 turned = cycled(towards, major), slopes = Vec3(div(turned.x, turned.z), div(turned.y, turned.z), ONE);
    Real unit = negated_if(has_sign_bit(turned.z), root(length_sq(slopes)));
    bool is_usable = is_finite(origin) && magnitude(turned.z).bits < INFINITE_BITS && magnitude(unit).bits < INFINITE_BITS;
    return Ray(origin, cycled(mul(slopes, div(ONE, unit)), (4 - major) % 3), Vec3(slopes.x, slopes.y, unit), major, is_usable);
}

Vec3 projected(Ray ray, Vec3 corner) {
    Vec3 at = cycled(sub(corner, ray.origin), ray.major), sheared = mul(ray.shear, at.z);
    return Vec3(sub(at.x, sheared.x), sub(at.y, sheared.y), sheared.z);
}
