from pathlib import Path

import nearfield as nf
import numpy as np
import pytest

da = pytest.importorskip("dask.array")
nfd = pytest.importorskip("nearfield.dask")

PIN = Path(__file__).parents[3] / "examples/data/pin.step"
# Beside the pin, and above the plate, in millimetres.
POINTS = np.array([[24.2, 10.3, 15.0], [1.0, 1.0, 5.1]])


def test_an_array_is_measured_against_a_model(scheduler):
    found = nfd.distance(PIN, da.from_array(POINTS, 1)).compute()
    assert np.array_equal(found, nf.distance(POINTS, PIN).distance)


def test_a_folder_gets_the_parts_and_a_tenth_of_the_tolerance(scheduler, tmp_path):
    tile = tmp_path / "tile.csv"
    np.savetxt(tile, POINTS / 1000, delimiter=",", header="x [m],y [m],z [m]", comments="")

    def measure(model, name, **options):
        done = nfd.measure_folder(model, [tile], tmp_path / name, extras=["part"], **options)
        return done, nf.read(done.outputs[tile]).attributes

    done, fields = measure(PIN, "path", tolerance="0.5mm")
    alone = nf.distance(tile, PIN, tolerance="0.5mm")
    assert done.tessellation == alone.tessellation == pytest.approx(5e-5)
    assert np.array_equal(fields["C2M signed distances"], alone.distance)
    assert fields["part"].tolist() == ["pin", "plate"]
    assert measure(PIN, "path", tolerance="0.5mm")[0].resumed == [tile]
    with pytest.raises(FileExistsError, match="settings"):
        measure(PIN, "path", tolerance="0.5mm", skip_parts="pin")
    own, _ = measure(PIN, "own", tolerance="0.5mm", tessellation="0.2mm")
    assert own.tessellation == pytest.approx(2e-4)
    with pytest.raises(ValueError, match="at most"):
        measure(PIN, "coarse", tolerance="0.5mm", tessellation=0.3)

    assert measure(PIN, "plate", skip_parts="pin")[1]["part"].tolist() == ["plate", "plate"]
    assert measure(nf.read(PIN), "mesh")[1]["part"].tolist() == ["pin", "plate"]
