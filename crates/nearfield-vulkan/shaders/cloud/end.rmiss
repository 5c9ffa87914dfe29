// A ray's list is all that it leaves.

#version 460
#extension GL_EXT_ray_tracing : require

void main() {}
