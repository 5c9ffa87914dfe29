classdef MeshIndex < nearfield.internal.Index
%MESHINDEX A triangle mesh, prepared once for any number of exact queries.
%   mesh = nearfield.MeshIndex(vertices, faces) takes V x 3 vertices and F x 3 vertex numbers
%   from 1. nearfield.MeshIndex(FV) takes them from the fields of a struct, or from a triangulation.
%
%   Options:
%     Device   'auto' (the default), 'cpu', 'cuda', 'vulkan', or the slow 'brute'. All give the same answers.
%              'vulkan' has no clearance.
%     Threads  The CPU threads; by default one for each core.
%
%   Queries take n x 3 points, a pointCloud or a struct from nearfield.read, and give one row for each
%   point; for an organised M x N x 3 cloud, in the order of its linear indices. A point that is not
%   finite, or that finds nothing, gets NaN and face 0.
%
%   d = mesh.distance(points, 'Sign', rule, 'MaxDistance', limit)
%       The signed distance, positive outside. Beyond the limit nothing is found. The rules are
%       'normal' (the side of the faces), 'winding' (by the winding number), 'none', and the
%       default 'auto': negative inside a solid, whatever its cracks and holes, and behind a sheet.
%   found = mesh.closest(points, 'Sign', rule, 'MaxDistance', limit)
%       A struct of distance, point, face, barycentric, normal, feature (0 vertex, 1 edge,
%       2 face, -1 nothing), on_boundary and gradient: the unit vector along which the distance grows.
%   w = mesh.winding_number(points, 'Tolerance', error)
%       1 inside a closed mesh, 0 outside, and a smooth blend near holes. A tolerance bounds
%       the error, and is far faster on a mesh with many cracks or holes.
%   inside = mesh.contains(points)
%       Whether each point is inside a solid. On a mesh with no solid, whether the winding number
%       has a magnitude of 0.5 or more.
%   hits = mesh.raycast(origins, directions, 'MinDistance', least)
%       A struct of distance, point, face, barycentric and normal of each ray's first hit. One
%       origin or direction may serve all the rays. A least distance lets a ray leave a surface.
%   hits = mesh.raycast_all(origins, directions, 'MinDistance', least)
%       The same for every hit, nearest first, with offsets (CSR). Those of ray i are the rows
%       hits.offsets(i):hits.offsets(i + 1) - 1. A crossing at an edge or a vertex counts once.
%   found = mesh.clearance(other, 'Transform', T)
%       The least distance to another MeshIndex: a struct of distance, point, other_point, face,
%       other_face and intersects. T is a rigid 4 x 4 matrix that multiplies [x; y; z; 1] of the
%       other mesh, or 4 x 4 x n for a path, which gives n rows. Meshes intersect if they cross or
%       touch, or if a solid of one holds a shell of the other; that solid's face is then 0.
%   rule = mesh.sign_rule(rule)
%       The rule that 'auto' stands for on this mesh; 'auto' if no other gives the same signs.
%
%   Properties:
%     description   Solids and sheets, the area, and the counts of cracks, holes and faulty faces.
%     device        The device that answered the latest query.
%     memory_bytes  The size of the index.
%
%   The index is freed with its last variable, or by delete(mesh). It cannot be saved.
%
%   Example:
%       mesh = nearfield.MeshIndex([0 0 0; 1 0 0; 0 1 0], [1 2 3]);
%       mesh.distance([0.25 0.25 2; 4 0 -4])
%
%   See also point2trimesh, nearfield.CloudIndex, nearfield.read.

    properties (Dependent, SetAccess = private)
        description
    end

    properties (Hidden, Transient)
        warned = {};
    end

    methods
        function mesh = MeshIndex(varargin)
            if nargin == 0
                % MATLAB fills the gaps of an array with such objects, which count as deleted.
                return
            elseif nargin == 1 || ~isnumeric(varargin{2})
                varargin{1} = nearfield.internal.as_mesh(varargin{1});
            end
            if isstruct(varargin{1})
                arrays = nearfield.internal.fields(varargin{1}, {'vertices', 'faces'});
                if numel(arrays) < 2
                    error('nearfield:badArgument', 'a mesh must be one struct with the fields vertices and faces');
                end
                varargin = [arrays, varargin(2:end)];
            end
            given = nearfield.internal.parse(varargin, {'vertices', 'faces'}, ...
                struct('Device', 'auto', 'Threads', []));
            mesh.id = nearfield_mex('mesh_new', given.vertices, given.faces, given.Device, given.Threads);
        end

        function d = distance(mesh, varargin)
            %DISTANCE The signed distance of each point, positive outside.
            %   d = mesh.distance(points, 'Sign', rule, 'MaxDistance', limit)
            %   See also nearfield.MeshIndex.
            d = mesh.measure('mesh_distance', varargin);
        end

        function found = closest(mesh, varargin)
            %CLOSEST The closest point of each point, with its face, normal and distance.
            %   found = mesh.closest(points, 'Sign', rule, 'MaxDistance', limit)
            %   See also nearfield.MeshIndex.
            found = mesh.measure('mesh_closest', varargin);
        end

        function w = winding_number(mesh, varargin)
            %WINDING_NUMBER 1 inside a closed mesh, 0 outside, and a smooth blend near holes.
            %   w = mesh.winding_number(points, 'Tolerance', error)
            %   See also nearfield.MeshIndex.
            given = nearfield.internal.parse(varargin, {'points'}, struct('Tolerance', []));
            w = nearfield_mex('mesh_winding_number', mesh.id, given.points, given.Tolerance);
        end

        function inside = contains(mesh, varargin)
            %CONTAINS Whether each point lies inside.
            %   inside = mesh.contains(points)
            %   See also nearfield.MeshIndex.
            given = nearfield.internal.parse(varargin, {'points'}, struct());
            inside = nearfield_mex('mesh_contains', mesh.id, given.points);
        end

        function hits = raycast(mesh, varargin)
            %RAYCAST The first hit of each ray.
            %   hits = mesh.raycast(origins, directions, 'MinDistance', least)
            %   See also nearfield.MeshIndex.
            hits = mesh.follow('mesh_raycast', varargin);
        end

        function hits = raycast_all(mesh, varargin)
            %RAYCAST_ALL Every hit of each ray.
            %   hits = mesh.raycast_all(origins, directions, 'MinDistance', least)
            %   See also nearfield.MeshIndex.
            hits = mesh.follow('mesh_raycast_all', varargin);
        end

        function found = clearance(mesh, varargin)
            %CLEARANCE The least distance to another mesh, for a pose or a path.
            %   found = mesh.clearance(other, 'Transform', T)
            %   See also nearfield.MeshIndex.
            given = nearfield.internal.parse(varargin, {'other'}, struct('Transform', []));
            if ~isa(given.other, 'nearfield.MeshIndex') || numel(given.other) ~= 1
                error('nearfield:badArgument', 'other must be one nearfield.MeshIndex');
            end
            poses = given.Transform;
            if ndims(poses) <= 3 && size(poses, 1) == 4 && size(poses, 2) == 4
                poses = reshape(permute(poses, [1 3 2]), [], 4);
            elseif ~isequal(size(poses), [0 0])
                error('nearfield:badArgument', 'Transform must be a 4 x 4 matrix, or 4 x 4 x n for a path');
            end
            found = nearfield_mex('mesh_clearance', mesh.id, given.other.id, poses);
        end

        function rule = sign_rule(mesh, rule)
            %SIGN_RULE The rule that a sign rule stands for on this mesh.
            %   rule = mesh.sign_rule('auto')
            %   See also nearfield.MeshIndex.
            if nargin < 2
                rule = 'auto';
            end
            given = nearfield.internal.parse({rule}, {'rule'}, struct());
            rule = getfield(nearfield_mex('mesh_sign', mesh.id, given.rule), 'rule');
        end

        function value = get.description(mesh)
            value = getfield(mesh.describe(), 'description');
            pieces = nearfield_mex('mesh_pieces', mesh.id);
            for name = fieldnames(pieces)'
                value.(name{1}) = pieces.(name{1});
            end
        end
    end

    methods (Hidden)
        function about = describe(mesh)
            about = nearfield_mex('mesh_describe', mesh.id);
        end

        function hits = follow(mesh, command, inputs)
            given = nearfield.internal.parse(inputs, {'origins', 'directions'}, struct('MinDistance', []));
            hits = nearfield_mex(command, mesh.id, given.origins, given.directions, given.MinDistance);
        end

        function result = measure(mesh, command, inputs)
            given = nearfield.internal.parse(inputs, {'points'}, struct('Sign', 'auto', 'MaxDistance', []));
            result = nearfield_mex(command, mesh.id, given.points, given.Sign, given.MaxDistance);
            about = nearfield_mex('mesh_sign', mesh.id, given.Sign);
            if ~isempty(about.warnings) && ~any(strcmp(about.warnings, mesh.warned))
                mesh.warned = [mesh.warned, {about.warnings}];
                nearfield.internal.warn('nearfield:meshWarning', about.warnings);
            end
        end
    end
end
