// A ray ends here unless a hit was accepted. Its list is all that it leaves.

#version 460
#extension GL_EXT_ray_tracing : require

void main() {}
