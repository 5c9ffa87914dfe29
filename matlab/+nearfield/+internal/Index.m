classdef Index < handle
%INDEX What MeshIndex and CloudIndex share: an index that the gateway holds until it is deleted.

    properties (Dependent, SetAccess = private)
        device
        memory_bytes
    end

    % After `clear functions`, Octave would keep an object from its own private members.
    properties (Hidden, Transient)
        id = [];
    end

    methods
        function value = get.device(index)
            value = getfield(index.describe(), 'device');
        end

        function value = get.memory_bytes(index)
            value = getfield(index.describe(), 'memory_bytes');
        end

        function disp(index)
            fprintf('  %s\n', class(index));
            try
                disp(index.describe());
            catch failure
                fprintf('    %s\n', failure.message);
            end
        end

        function delete(index)
            %DELETE Frees the index at once.
            if ~isempty(index.id)
                nearfield_mex('free_object', index.id);
                index.id = [];
            end
        end
    end
end
