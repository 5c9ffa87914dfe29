function tests = test_read()
tests = {@the_example_files, @attributes_keep_their_class, @text_options, @any_alphabet, @models, @bad_files};
end

function the_example_files()
scan = nearfield.read(source_file('examples', 'data', 'b9_cloud.ply'));
distances = point2trimesh(nearfield.read(source_file('examples', 'data', 'b9_mesh.ply')), 'Query', scan.points);
assert(numel(distances) == 22300 && abs(sqrt(mean(distances .^ 2)) - 0.27884) < 1e-5);
end

function attributes_keep_their_class()
[path, remove] = file_of('.ply', 'ply', 'format ascii 1.0', 'element vertex 3', 'property double x', ...
    'property double y', 'property double z', 'property uchar red', 'property float 2nd-pass', 'element face 1', ...
    'property list uchar int vertex_indices', 'end_header', '0 0 0 1 0.5', '1 0 0 2 1.5', '0 1 0 3 2.5', '3 0 1 2');
[FV, attributes, info] = nearfield.read(path);
assert(isequal(FV, struct('faces', [1 2 3], 'vertices', [0 0 0; 1 0 0; 0 1 0])));
values = struct2cell(attributes);
assert(isequal(values, {[1; 2; 3]; [0.5; 1.5; 2.5]}) && isa(attributes.red, 'uint8') && isa(values{2}, 'single'));
assert(isequal(info.names, {'red'; '2nd-pass'}) && isempty(info.crs));
assert(all(cellfun(@isvarname, fieldnames(attributes))));
end

function text_options()
[path, remove] = file_of('.csv', 'a scan', 'id;a;b;c;t-1;t+1', '007;1,5;2;3;4;5');
for columns = {{'c', 'b', 'a'}, [4 3 2], {4, 'b', 2}}
    [scan, attributes] = nearfield.read(path, 'Columns', columns{1}, 'Labels', 'id', 'Decimal', ',', ...
        'Separator', 'semicolon', 'SkipLines', 1);
    assert(isequal(scan.points, [3 2 1.5]) && isequal(struct2cell(attributes), {{'007'}; 4; 5}));
end
end

function any_alphabet()
% German, Chinese, and a character beyond 16 bits.
word = native2unicode(uint8([72 195 182 104 101 32 231 130 185 240 159 140 141]), 'UTF-8');
path = [tempname(), word, '.csv'];
expect_error('file', word, @() nearfield.read(path));
file = fopen(path, 'w');
fwrite(file, unicode2native(sprintf('x,y,%s,name\n1,2,3,%s\n', word, word), 'UTF-8'));
fclose(file);
remove = onCleanup(@() delete(path));
[scan, attributes] = nearfield.read(path, 'Columns', {word, 'y', 'x'});
assert(isequal(scan.points, [3 2 1]) && isequal(attributes.name, {word}));
end

function models()
pin = source_file('examples', 'data', 'pin.step');
[FV, ~, info] = nearfield.read(pin, 'Tessellation', 0.01, 'Unit', 'm');
assert(isequal(info.parts, {'plate'; 'pin'}) && abs(info.tessellation - 1e-5) < 1e-15);
mesh = nearfield.MeshIndex(FV);
found = mesh.closest([0.02 0.01 0.03; 0.001 0.001 0.006]);
assert(isequal(info.face_part(found.face), [2; 1]) && norm(found.distance - [0.005; 0.001]) < 1e-12);
[~, ~, info] = nearfield.read(source_file('examples', 'data', 'walls.ifc'), 'Parts', {'IfcWall'}, ...
    'SkipParts', 'south*', 'Unit', 'm');
assert(isequal([info.parts, info.part_types, info.part_storeys], {'North wall', 'IfcWall', 'Ground floor'}));
expect_error('file', 'bolt', @() nearfield.read(pin, 'Parts', 'bolt'));
expect_error('badArgument', 'Tessellation', @() nearfield.read(pin, 'Tessellation', 0));
end

function bad_files()
[path, remove] = file_of('.ply', 'ply', 'format ascii 1.0', 'element vertex 3');
expect_error('file', '.ply', @() nearfield.read(path));
expect_error('file', '100%s.las', @() nearfield.read([path, '100%s.las']));
expect_error('badArgument', 'path', @() nearfield.read([path, char(0), 'x']));
expect_error('badArgument', 'path', @() nearfield.read(7));
expect_error('badArgument', 'path', @() nearfield.read());
expect_error('badArgument', 'x, y and z', @() nearfield.read(path, 'Columns', [1 2]));
expect_error('badArgument', 'decimal', @() nearfield.read(path, 'Decimal', 'dot'));
expect_error('ambiguousName', 'Separator, SkipLines', @() nearfield.read(path, 'S', 1));
end
