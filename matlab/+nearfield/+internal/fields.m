function values = fields(data, names)
%FIELDS The values of a struct's fields that NAMES lists, whatever their case.

values = {};
if isscalar(data)
    all_values = struct2cell(data);
    for name = names
        values = [values, all_values(find(strcmpi(fieldnames(data), name{1}), 1))']; %#ok<AGROW>
    end
end
end
