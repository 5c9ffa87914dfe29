classdef CloudIndex < nearfield.internal.Index
%CLOUDINDEX A point cloud, prepared once for any number of exact neighbour queries.
%   cloud = nearfield.CloudIndex(points) takes N x 3 points, a pointCloud, or a struct from
%   nearfield.read. An organised M x N x 3 cloud is numbered by its linear indices. A point that is
%   not finite keeps its number, and is never found. Points may also be N x 2 or N x 1, and so are
%   the queries then.
%
%   Options:
%     Device   'auto' (the default), 'cpu', 'cuda', 'vulkan', or the slow 'brute'. All give the same answers.
%     Threads  The CPU threads; by default one for each core.
%     Cell     Makes the cloud periodic: a length, one for each axis, or a lattice vector in each row.
%     Periodic The vectors along which it repeats, as in [true true false]; by default all.
%
%   In a cell, queries find images, and their results also have a shift: an image is at
%   points(index, :) + shift * cell. A row may hold several images of one point.
%
%   The queries are points in any of those forms, or 'self' for the cloud's own, which is faster. With
%   'self', 'ExcludeSelf', true leaves point i out of row i. Neighbours are numbered from 1, and
%   sorted by distance and then by number. A radius is inclusive, and is one number or one for each
%   query.
%
%   found = cloud.nearest(queries, k, 'Radius', r, 'ExcludeSelf', false)
%       kNN: a struct of distance and index, both n x k, and each row's count. A row that has fewer
%       than k ends with distance Inf and index 0. In a cell, shift is n x k x 3.
%   found = cloud.within(queries, r, 'ExcludeSelf', false)
%       A struct of the columns distance, index and offsets (CSR). The neighbours of query i are
%       found.index(found.offsets(i):found.offsets(i + 1) - 1).
%   count = cloud.count_within(queries, r, 'ExcludeSelf', false)
%       Their number, without the memory to list them.
%   found = cloud.pairs(r, 'Full', false)
%       The neighbour list: a struct of the columns first, second and distance. A pair comes once,
%       with the lower number first, or both ways if 'Full'. A shift leads to the image of second.
%   normals = cloud.normals(queries, 'K', 16, 'Radius', r, 'Viewpoint', p, 'Axis', a)
%       The unit PCA normal of the K nearest points, or NaN if they determine no plane. It
%       points towards a viewpoint or along an axis, by default [0 0 1].
%   d = cloud.distance(points, 'MaxDistance', limit, 'Plane', k)
%       The distance to the nearest point, or NaN beyond the limit. With 'Plane' it is the
%       distance to the plane through the k nearest, where that is less.
%   index = cloud.farthest(count, 'Start', 1)
%       Farthest point sampling: each point is the farthest from all those before it.
%
%   Properties:
%     count         The number of points.
%     device        The device that answered the latest query.
%     memory_bytes  The size of the index.
%
%   The index is freed with its last variable, or by delete(cloud). It cannot be saved.
%
%   Example:
%       cloud = nearfield.CloudIndex([0 0 0; 3 4 0; 3 4 1]);
%       found = cloud.nearest([3 4 3], 2)
%
%   See also nearfield.MeshIndex, nearfield.read.

    properties (Dependent, SetAccess = private)
        count
    end

    methods
        function cloud = CloudIndex(varargin)
            if nargin == 0
                % MATLAB fills the gaps of an array with such objects, which count as deleted.
                return
            end
            given = nearfield.internal.parse(varargin, {'points'}, ...
                struct('Device', 'auto', 'Threads', [], 'Cell', [], 'Periodic', []));
            periodic = given.Periodic;
            if isnumeric(periodic) && all(periodic(:) == 0 | periodic(:) == 1)
                periodic = periodic == 1;
            end
            cloud.id = nearfield_mex('cloud_new', given.points, given.Device, given.Threads, given.Cell, periodic);
        end

        function found = nearest(cloud, varargin)
            %NEAREST The k nearest points of each query.
            %   found = cloud.nearest(queries, k, 'Radius', r, 'ExcludeSelf', false)
            %   See also nearfield.CloudIndex.
            given = nearfield.internal.parse(varargin, {'queries', 'k'}, struct('Radius', [], 'ExcludeSelf', false));
            found = nearfield_mex('cloud_nearest', cloud.id, given.queries, given.ExcludeSelf, given.k, given.Radius);
            if isfield(found, 'shift')
                [n, k] = size(found.index);
                found.shift = permute(reshape(found.shift, n, size(found.shift, 2) / k, k), [1 3 2]);
            end
        end

        function found = within(cloud, varargin)
            %WITHIN All the points within a radius of each query.
            %   found = cloud.within(queries, radius, 'ExcludeSelf', false)
            %   See also nearfield.CloudIndex.
            found = cloud.around('cloud_within', varargin);
        end

        function number = count_within(cloud, varargin)
            %COUNT_WITHIN The number of points within a radius of each query.
            %   number = cloud.count_within(queries, radius, 'ExcludeSelf', false)
            %   See also nearfield.CloudIndex.
            number = cloud.around('cloud_count_within', varargin);
        end

        function found = pairs(cloud, varargin)
            %PAIRS Every pair of the cloud's points within a radius.
            %   found = cloud.pairs(radius, 'Full', false)
            %   See also nearfield.CloudIndex.
            given = nearfield.internal.parse(varargin, {'radius'}, struct('Full', false));
            found = nearfield_mex('cloud_pairs', cloud.id, given.radius, given.Full);
        end

        function found = normals(cloud, varargin)
            %NORMALS The unit normal of the plane through each query's neighbours.
            %   found = cloud.normals(queries, 'K', 16, 'Radius', r, 'Viewpoint', p, 'Axis', a)
            %   See also nearfield.CloudIndex.
            given = nearfield.internal.parse(varargin, {'queries'}, ...
                struct('K', 16, 'Radius', [], 'Viewpoint', [], 'Axis', []));
            found = nearfield_mex('cloud_normals', cloud.id, given.queries, given.K, given.Radius, ...
                given.Viewpoint, given.Axis);
        end

        function d = distance(cloud, varargin)
            %DISTANCE The unsigned distance of each point from the cloud.
            %   d = cloud.distance(points, 'MaxDistance', limit, 'Plane', k)
            %   See also nearfield.CloudIndex.
            given = nearfield.internal.parse(varargin, {'points'}, struct('MaxDistance', [], 'Plane', []));
            d = nearfield_mex('cloud_distance', cloud.id, given.points, given.MaxDistance, given.Plane);
        end

        function index = farthest(cloud, varargin)
            %FARTHEST The numbers of some points, each the farthest from all those before it.
            %   index = cloud.farthest(count, 'Start', 1)
            %   See also nearfield.CloudIndex.
            given = nearfield.internal.parse(varargin, {'count'}, struct('Start', 1));
            index = nearfield_mex('cloud_farthest', cloud.id, given.count, given.Start);
        end

        function value = get.count(cloud)
            value = getfield(cloud.describe(), 'count');
        end
    end

    methods (Hidden)
        function about = describe(cloud)
            about = nearfield_mex('cloud_describe', cloud.id);
        end

        function result = around(cloud, command, inputs)
            given = nearfield.internal.parse(inputs, {'queries', 'radius'}, struct('ExcludeSelf', false));
            result = nearfield_mex(command, cloud.id, given.queries, given.ExcludeSelf, given.radius);
        end
    end
end
