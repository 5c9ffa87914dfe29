function text = version()
%VERSION The version of the nearfield library that was built, such as '0.1.0'.

text = nearfield_mex('version');
end
