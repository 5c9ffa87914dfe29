%NEARFIELD Exact distances and neighbours for point clouds and meshes.
%
%   point2trimesh        - Signed distances and closest points, in one call
%   nearfield.MeshIndex  - A mesh that is prepared once for many queries
%   nearfield.CloudIndex - A cloud that is prepared once for many neighbour queries
%   nearfield.read       - Reads a cloud or a mesh from a file
%   nearfield.devices    - The CPU and each CUDA or Vulkan GPU
%   nearfield.version    - The version of the library
%   nearfield.build      - Compiles the library and its gateway
