function [data, attributes, info] = read(varargin)
%READ Reads a point cloud or a mesh from a file.
%   [data, attributes, info] = nearfield.read(path)
%
%   The content decides the format: LAS, LAZ, COPC, E57, PLY, PCD, PTS, PTX, NPY, NPZ, delimited
%   text, STL, OBJ, OFF or glTF. What is assumed or left out gives a warning.
%
%   data        For a cloud, a struct of the N x 3 points. For a mesh, one of faces and vertices,
%               which point2trimesh, nearfield.MeshIndex and patch take as it is.
%   attributes  A struct with a column for each attribute of the points or vertices, in the
%               class that the file has it in. Text is a cell array.
%   info        A struct of crs, the coordinate system or '', and names, the attributes' names
%               as the file spells them.
%
%   These options settle the layout of delimited text, where that is ambiguous:
%     Columns    The columns of x, y and z: a cell array of names, or numbers from 1.
%     Labels     Columns to read as text, even if their first rows are numbers.
%     Decimal    'point' or 'comma'. The other one may then separate thousands.
%     Separator  'comma', 'semicolon', 'tab', 'space', or the character itself.
%     SkipLines  The number of lines to skip at the top.
%
%   Example:
%       scan = nearfield.read('scan.laz');
%       distances = point2trimesh(nearfield.read('part.stl'), 'QueryPoints', scan.points);
%
%   See also point2trimesh, nearfield.MeshIndex, nearfield.CloudIndex.

given = nearfield.internal.parse(varargin, {'path'}, ...
    struct('Columns', [], 'Labels', [], 'Decimal', [], 'Separator', [], 'SkipLines', 0));
file = nearfield_mex('read_file', expanded(given.path), as_names(given.Columns), as_names(given.Labels), ...
    given.Decimal, given.Separator, given.SkipLines);
nearfield.internal.warn('nearfield:fileWarning', file.warnings);

data = file.data;
attributes = struct();
for at = 1:numel(file.names)
    attributes.(free_name(file.names{at}, attributes)) = file.values{at};
end
info = struct('crs', file.crs, 'names', {file.names});
end

function path = expanded(path)
% The interpreter's own readers know the home folder as ~.
if ischar(path) && strncmp(path, '~/', 2) && ~isempty(getenv('HOME'))
    path = [getenv('HOME'), path(2:end)];
end
end

function names = as_names(names)
if isnumeric(names)
    names = num2cell(names);
elseif ischar(names)
    names = {names};
end
if iscell(names)
    numbers = cellfun(@isnumeric, names);
    names(numbers) = cellfun(@num2str, names(numbers), 'UniformOutput', false);
end
end

function name = free_name(text, taken)
text(text > 127) = '_';
stem = matlab.lang.makeValidName(text);
name = stem(1:min(end, namelengthmax));
copy = 0;
while isfield(taken, name)
    copy = copy + 1;
    name = sprintf('%s_%d', stem(1:min(end, namelengthmax - 8)), copy);
end
end
