function list = devices()
%DEVICES The CPU and each CUDA or Vulkan GPU of this machine.
%   list = nearfield.devices() is a struct array of device ('cpu', 'cuda' or 'vulkan'), available, and a
%   description: what it is, or why it cannot be used.

list = nearfield_mex('devices');
end
