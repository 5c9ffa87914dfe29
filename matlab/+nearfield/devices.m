function list = devices()
%DEVICES The CPU and each CUDA card of this machine.
%   list = nearfield.devices() is a struct array of device ('cpu' or 'cuda'), available, and a
%   description: what it is, or why it cannot be used.

list = nearfield_mex('devices');
end
