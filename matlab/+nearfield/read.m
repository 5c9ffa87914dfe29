function [data, attributes, info] = read(varargin)
%READ Reads a point cloud or a mesh from a file.
%   [data, attributes, info] = nearfield.read(path)
%
%   The content decides the format, such as LAS, LAZ, E57, PLY, PCD, delimited text, STEP, IFC,
%   3MF, STL, OBJ or glTF. The points are fit for measuring: heights are converted to the unit of x
%   and y, a withheld point keeps its row as NaN, and degrees are refused. What is assumed, converted
%   or left out gives a warning.
%
%   data        For a cloud, a struct of the N x 3 points. For a mesh, one of faces and vertices,
%               which point2trimesh, nearfield.MeshIndex and patch take as it is.
%   attributes  A struct with a column for each attribute of the points or vertices, in the
%               class that the file has it in. Text is a cell array.
%   info        A struct of these fields:
%     crs             The coordinate system, or ''.
%     names           The attributes' names as the file spells them.
%     unit, metres    The unit of data and its length in metres; '' and NaN if it is unknown.
%     stored_units, stored_metres   The same for the file's own numbers: of x and y, and of z.
%     is_geographic   Whether x and y are longitude and latitude.
%     withheld        The number of withheld points.
%     scanners        S x 3, where the scanners stood. With several, a point's own is in the row
%                     attributes.scan + 1.
%     parts           The names of a mesh's solids, elements, objects or groups, as a cell array.
%     part_types, part_guids, part_storeys   Likewise; '' but for the elements of IFC.
%     face_part       F x 1, the row of each face's part; empty if there are no parts.
%     tessellation    The farthest that a face lies from the curved surface that it was cut from, in
%                     the unit of data; NaN if the file holds only triangles.
%
%   These options choose among the parts of a mesh, by name, type, GUID or storey, with * and ?:
%     Parts         A pattern, or a cell array of several. Only the parts that match are read.
%     SkipParts     The parts that match are left out.
%     Tessellation  How far a triangle may lie from its curved face, in mm for STEP and in m for IFC;
%                   by default a ten-thousandth of the diagonal.
%
%   These options settle what the coordinates become:
%     UnitsOf       The info of the file that this one will be measured against. This one is converted
%                   to its unit, and if it declares none, is taken to be stored in the same units.
%     Unit          The unit of a file that declares none, such as 'm', 'mm', 'ft' or 'us-ft'. Without
%                   UnitsOf, a file that declares another is converted to it.
%     AllowDegrees  true reads longitude and latitude as if they were lengths.
%     AsStored      true gives the file's own numbers: nothing is converted, refused or made NaN.
%
%   These options settle the layout of delimited text, where that is ambiguous:
%     Columns    The columns of x, y and z: a cell array of names, or numbers from 1.
%     Labels     Columns to read as text, even if their first rows are numbers.
%     Decimal    'point' or 'comma'. The other one may then separate thousands.
%     Separator  'comma', 'semicolon', 'tab', 'space', or the character itself.
%     SkipLines  The number of lines to skip at the top.
%
%   Example:
%       [scan, ~, info] = nearfield.read('scan.laz');
%       part = nearfield.read('part.stl', 'UnitsOf', info);
%       distances = point2trimesh(part, 'QueryPoints', scan.points);
%
%   See also point2trimesh, nearfield.MeshIndex, nearfield.CloudIndex.

given = nearfield.internal.parse(varargin, {'path'}, ...
    struct('Columns', [], 'Labels', [], 'Decimal', [], 'Separator', [], 'SkipLines', 0, ...
    'UnitsOf', [], 'Unit', [], 'AllowDegrees', false, 'AsStored', false, ...
    'Parts', [], 'SkipParts', [], 'Tessellation', []));
file = nearfield_mex('read_file', expanded(given.path), as_names(given.Columns), as_names(given.Labels), ...
    given.Decimal, given.Separator, given.SkipLines, lengths_of(given.UnitsOf), given.Unit, given.AllowDegrees, ...
    given.AsStored, as_names(given.Parts), as_names(given.SkipParts), given.Tessellation);
nearfield.internal.warn('nearfield:fileWarning', file.warnings);

data = file.data;
attributes = struct();
for at = 1:numel(file.names)
    attributes.(free_name(file.names{at}, attributes)) = file.values{at};
end
info = file.info;
info.crs = file.crs;
info.names = file.names;
end

function metres = lengths_of(info)
metres = [];
if isstruct(info) && isscalar(info) && all(isfield(info, {'metres', 'stored_metres'}))
    metres = [info.metres, info.stored_metres];
elseif ~isempty(info)
    error('nearfield:badArgument', 'UnitsOf must be the third output of nearfield.read; to name a unit, give Unit');
end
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
