import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reml_manifold as rm

OPTIONS = [
    {},
    {"n_components": np.int64(1), "n_basis": 4, "smoothing": 0},
    {"n_components": 0.9, "basis": "fourier", "fit_mean": False, "smoothing": (1e-6, 0)},
    {"noise_variance": 0.1, "domain": ("2020-01-01", "2021-01-01")},
]


@settings(max_examples=10)
@given(st.integers(0, 100), st.sampled_from(OPTIONS), st.sampled_from([None, "Europe/Paris"]))
def test_a_loaded_model_is_the_saved_one(tmp_path, seed, options, zone):
    frame = rm.simulate(50, seed=seed).curves.to_frame()
    frame["time"] = pd.Timestamp("2020-02-01", tz=zone) + pd.to_timedelta(frame["time"] * 300, "D")
    model = rm.FunctionalPCA(**options).fit(frame)
    model.save(tmp_path / "model.json")
    loaded = rm.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.predict(frame), model.predict(frame), check_exact=True)
    pd.testing.assert_frame_equal(loaded.selection_, model.selection_)
    assert loaded.summary() == model.summary()
    assert loaded.fit(frame).log_likelihood_ == model.log_likelihood_


def test_the_file_holds_no_id_or_measurement(tmp_path):
    frame = rm.simulate(50).curves.to_frame().round(6)
    rm.FunctionalPCA().fit(frame.assign(id="patient" + frame["id"].astype(str))).save(
        tmp_path / "m"
    )
    text, numbers = (tmp_path / "m").read_text(), set()
    json.loads(text, parse_float=lambda number: numbers.add(float(number)))
    assert "patient" not in text
    assert not numbers & set(frame["value"])


def test_version_1_opens():
    """The file is a fit to 20,000 curves of ``simulate``'s default truth."""
    model, truth = rm.load(Path(__file__).with_name("model_version_1.json")), rm.simulate(1).truth
    times = np.linspace(0, 1, 7)
    np.testing.assert_allclose(
        model.covariance(times, times), truth.covariance(times, times), atol=0.1
    )
    np.testing.assert_allclose(model.mean(times), truth.mean(times), atol=0.03)
    band = model.predict(rm.Curves.from_lists([[0.2, 0.6]], [[2.0, 1.0]]), [0.5])
    np.testing.assert_allclose(
        band[["fit", "lower", "upper"]].iloc[0], [1.0660639, -0.1108743, 2.2430021], atol=1e-6
    )
    assert "Subjects        20,000" in model.summary()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"n_curves": 150', '"n_curves": 151'), "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer"),
        (lambda text: "[1, 2]", "not a model"),
        (lambda text: "", "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(default_fit, tmp_path, spoil, message):
    default_fit.save(path := tmp_path / "model.json")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ValueError, match=message):
        rm.load(path)


def test_an_interrupted_save_leaves_the_old_file(default_fit, tmp_path, monkeypatch):
    (path := tmp_path / "model.json").write_text("old")

    def interrupted(self, text, *_):
        self.write_bytes(text[:10].encode())
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_text", interrupted)
    with pytest.raises(KeyboardInterrupt):
        default_fit.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
