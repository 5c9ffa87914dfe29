function tests = test_point2trimesh()
tests = {@the_example, @the_deliberate_differences, @names_and_structs, @old_settings_change_nothing, ...
    @the_outputs_of_2015, @classes_of_input, @no_queries, @a_nan_row, @max_distance_limits_no_search};
end

function assert_near(found, expected)
assert(isequal(size(found), size(expected)) && all(abs(found(:) - expected(:)) <= 1e-14 * abs(expected(:))));
end

function outputs = all_outputs(varargin)
outputs = cell(1, 7);
[outputs{:}] = point2trimesh(varargin{:});
end

function the_example()
[FV, points] = known_case('four-triangles');
[distances, surface_points, normals] = point2trimesh(FV, 'QueryPoints', points);
assert_near(distances, [1.5; 0.6354889093022427; 0.7806708682974504]);
assert_near(surface_points, [2.5, 5, 1; 4.038461538461538, 6.153846153846154, 1.384615384615385; ...
    4.841013824884793, 6.423963133640553, 1.36405529953917]);
assert_near(sum(normals .^ 2, 2), ones(3, 1));
assert(norm(surface_points(3, :) + distances(3) * normals(3, :) - points(3, :)) < 1e-14);
assert(isequal(point2trimesh(FV, 'QueryPoints', points), distances));
end

function the_deliberate_differences()
for name = {'large-face-far-vertices', 'sharp-vertex', 'tiny', 'unused-vertex'}
    [FV, points, expected] = known_case(name{1});
    assert_near(point2trimesh(FV, 'QueryPoints', points, 'UseSubSurface', true), expected);
end
end

function names_and_structs()
[FV, Q] = known_case('four-triangles');
expected = all_outputs('Faces', FV.faces, 'Vertices', FV.vertices, 'QueryPoints', Q);
assert(isequal(all_outputs('q', Q, 'VERT', FV.vertices, 'faces', FV.faces), expected));
assert(isequal(all_outputs(struct('QueryPoints', Q), FV), expected));
assert(isequal(all_outputs('QueryPoints', 2 * Q, FV, 'QueryPoints', Q), expected));
end

function old_settings_change_nothing()
[FV, Q] = known_case('four-triangles');
expected = all_outputs(FV, 'QueryPoints', Q);
for algorithm = {'linear', 'normal', 'parallel', 'vectorized', 'linear_vectorized_subfunctions', ...
        'parallel_vectorized_subfunctions'}
    assert(isequal(all_outputs(FV, 'QueryPoints', Q, 'Algorithm', algorithm{1}, 'UseSubSurface', false), expected));
end
devices = nearfield.devices();
for device = {devices([devices.available]).device, 'AUTO'}
    assert(isequal(all_outputs(FV, 'QueryPoints', Q, 'Device', device{1}), expected));
end
end

function the_outputs_of_2015()
[FV, Q] = known_case('four-triangles');
new = all_outputs(FV, 'QueryPoints', Q);
for count = 1:6
    old = cell(1, count);
    [old{:}] = point2trimesh(FV, 'QueryPoints', Q, 'Outputs', '2015');
    order = [1 2 4 5 6 7];
    assert(isequal(old, new(order(1:count))));
end
expect_error('badArgument', '6 outputs', @() all_outputs(FV, 'Outputs', '2015'));
end

function classes_of_input()
FV = tetrahedron();
expected = all_outputs(FV, 'QueryPoints', [1 1 5; 2 1 0]);
for kind = {'single', 'int8', 'uint8', 'int16', 'uint16', 'int32', 'uint32', 'int64', 'uint64'}
    found = all_outputs('Faces', cast(FV.faces, kind{1}), 'Vertices', cast(FV.vertices, kind{1}), ...
        'QueryPoints', cast([1 1 5; 2 1 0], kind{1}));
    assert(isequal(found, expected) && all(cellfun('isclass', found, 'double')));
end
% Octave stores ranges, diagonal matrices and the results of find in forms of their own.
assert(isequal(point2trimesh('Faces', 1:3, 'Vertices', eye(3), 'QueryPoints', 2 * eye(3)), [1; 1; 1]));
assert(point2trimesh('Faces', find([1 1 1]), 'Vertices', eye(3), 'QueryPoints', 3:-3:-3) ~= 0);
end

function no_queries()
FV = tetrahedron();
FV.faces = int32(FV.faces);
for outputs = {all_outputs(FV), all_outputs(FV, 'QueryPoints', zeros(0, 3))}
    assert(isequal(outputs{1}(4:5), {FV.faces, FV.vertices}));
    assert(all(cellfun('isempty', outputs{1}([1 2 3 6 7]))));
end
end

function a_nan_row()
outputs = all_outputs(tetrahedron(), 'QueryPoints', [NaN 0 0; 1 1 -2; 0 Inf 0]);
assert(isequaln(outputs([1 2 6]), {[NaN; 2; NaN], [NaN(1, 3); 1 1 0; NaN(1, 3)], [NaN; 5; NaN]}));
end

function max_distance_limits_no_search()
outputs = all_outputs(tetrahedron(), 'QueryPoints', [0.25 0.25 -100], 'MaxDistance', 0.5);
assert(isequal(outputs([1 2 6]), {100, [0.25 0.25 0], 1}) && isempty(outputs{7}));
end
