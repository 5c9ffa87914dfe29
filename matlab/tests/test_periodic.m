function tests = test_periodic()
tests = {@images_lie_at_their_shifts, @pairs_of_a_lattice, @a_radius_for_each_query, @bad_cells_and_radii};
end

function images_lie_at_their_shifts()
rand('state', 3); %#ok<RAND>
for axes = 1:3
    [points, queries, vectors] = deal(5 * rand(7, axes), rand(4, axes), eye(axes) + rand(axes) / 3);
    cloud = nearfield.CloudIndex(points, 'Cell', vectors);
    found = cloud.nearest(queries, 9);
    images = points(found.index(:), :) + reshape(found.shift, [], axes) * vectors;
    assert(max(abs(sqrt(sum((images - repmat(queries, 9, 1)) .^ 2, 2)) - found.distance(:))) < 1e-12);
    within = cloud.within(queries, found.distance(:, end));
    assert(isequal(within.shift(1:9, :), reshape(found.shift(1, :, :), 9, axes)));
    assert(isequal(cloud.count_within(queries, found.distance(:, end)), [9; 9; 9; 9]));
end
end

function pairs_of_a_lattice()
cloud = nearfield.CloudIndex([0 0; 3 0], 'Cell', [4; 2], 'Periodic', [1 0]);
assert(isequal(cloud.pairs(3), struct('first', [1; 1], 'second', [2; 2], 'distance', [1; 3], 'shift', [-1 0; 0 0])));
assert(isequal(getfield(cloud.pairs(1, 'Full', true), 'shift'), [-1 0; 1 0]));
cloud = nearfield.CloudIndex([0 0 0], 'Cell', 2);
assert(cloud.count_within('self', 2) == 7);
cloud = nearfield.CloudIndex([0; 3; 4]);
assert(isequal(cloud.pairs(1), struct('first', 2, 'second', 3, 'distance', 1)));
end

function a_radius_for_each_query()
cloud = nearfield.CloudIndex([0; 3; 4]);
assert(isequal(cloud.count_within('self', int8([3 0 4])), [2; 1; 3]));
assert(isequal(getfield(cloud.nearest([0; 0], 2, 'Radius', [1; 3]), 'index'), [1 0; 1 2]));
assert(cloud.distance(6) == 2 && isempty(cloud.count_within([], [])));
end

function bad_cells_and_radii()
cloud = nearfield.CloudIndex([0 0; 3 0]);
expect_error('badArgument', 'each of the 2 queries', @() cloud.within('self', [1 2 3]));
expect_error('badArgument', '-1 for query 2', @() cloud.within('self', [1 -1]));
expect_error('badArgument', 'queries must be n x 2', @() cloud.nearest([1 2 3], 1));
expect_error('badArgument', 'three coordinates', @() cloud.normals('self'));
expect_error('badArgument', 'cell is flat', @() nearfield.CloudIndex([0 0], 'Cell', [1 1; 2 2]));
expect_error('badArgument', '1 x 2 lengths', @() nearfield.CloudIndex([0 0], 'Cell', [1 1 1]));
expect_error('badArgument', 'Periodic must', @() nearfield.CloudIndex([0 0], 'Cell', [1 1], 'Periodic', [1 2]));
expect_error('badArgument', 'needs a Cell', @() nearfield.CloudIndex([0 0], 'Periodic', true));
end
